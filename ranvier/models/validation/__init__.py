"""The evaluation report of a trained model or of a plain table, following TRIPOD+AI."""
