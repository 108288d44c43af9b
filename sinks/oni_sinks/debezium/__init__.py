"""`oni-sink debezium`: the stream again, as the events of Debezium's Informix connector."""
