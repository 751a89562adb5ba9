# The network of Matt Mazur's "A Step by Step Backpropagation Example", after one step.
# His rate of 0.5 on half the squared error is 0.25 on the whole of it, and the loss is twice his.
train_data_path: backprop-by-hand.csv
model_save_path: ../model/backprop-by-hand
target: [o1, o2]
scaling: none
every_hidden_floor_num: [2]
activation: sigmoid
output_activation: sigmoid
initial_weights:  # a row for each input, a column for each unit
  - {kernel: [[0.15, 0.25], [0.20, 0.30]], bias: [0.35, 0.35]}
  - {kernel: [[0.40, 0.50], [0.45, 0.55]], bias: [0.60, 0.60]}
train_biases: false
learning_rate: 0.25
total_step: 1
