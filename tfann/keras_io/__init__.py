"""Keras and TensorFlow: starting them, devices, and Keras models."""
