"""Cluster mode: events in through Kafka, Faust workers, predictions out."""
