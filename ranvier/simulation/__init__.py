"""A synthetic cohort with a latent disease course."""
