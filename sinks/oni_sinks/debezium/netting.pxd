# Compiled as it is: its types are inferred.
