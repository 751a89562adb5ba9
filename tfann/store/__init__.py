"""What is kept on disk: the model's file and folder, checkpoints, and the guard on outputs."""
