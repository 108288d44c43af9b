#!/bin/bash
# The Informix image sources this once, after it has initialised its disk.
# In a subshell, so that `set -eu` does not outlast it and end the image's own script.
(
  set -eu
  dbaccess - "$INFORMIXDIR/etc/syscdcv1.sql"
  dbaccess - /opt/ibm/config/stores.sql
  # A new log file, which holds nothing from before the tables.
  onmode -l
  # The health check waits for this file.
  touch /opt/ibm/data/prepared
)
