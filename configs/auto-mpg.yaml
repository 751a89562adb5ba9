# yaml-language-server: $schema=schema.json
# The network of TensorFlow's regression tutorial:
#   tfann train auto-mpg.csv --target mpg --config configs/auto-mpg.yaml
hidden_floors_num: 2
every_hidden_floor_num: [64, 64]
activation: relu
optimizer: adam
learning_rate: 0.001
schedule: constant
beta_2: 0.999
loss: mean_absolute_error
reduction: mean
batch_size: 32
epochs: 100
model_save_path: ../model/auto-mpg
