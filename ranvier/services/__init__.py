"""The pipeline, and the HTTP service and Kafka worker that run it."""
