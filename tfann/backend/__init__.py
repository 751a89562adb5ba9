"""Starting Keras, and where it runs: devices, replicas and the cluster."""
