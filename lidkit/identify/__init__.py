"""From audio to a language, with a trained model. Nothing here imports scikit-learn or pandas."""
