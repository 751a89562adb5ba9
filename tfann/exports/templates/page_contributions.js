// Shapley contributions, walk by walk as `tfann explain` takes them.

// The predictions along a walk from a made-up row to the point, and along the same walk backwards.
function walk(point, terms, values, order) {
  const count = order.length, sums = new Float64Array(2 * count * UNITS), moved = new Float64Array(UNITS);
  order.forEach((index, turn) => {
    addRow(moved, 0, terms[index], 0, UNITS, 1);
    addTerm(moved, 0, index, values[index], -1);
    for (let u = 0; u < UNITS; u++) sums[(count + turn) * UNITS + u] = point.sums[u] - moved[u];
  });
  for (let turn = 0; turn < count; turn++) {
    for (let u = 0; u < UNITS; u++) {
      sums[turn * UNITS + u] = 2 * point.sums[u] - moved[u] - sums[(count + turn) * UNITS + u];
    }
  }
  const all = finish(sums).map((raw) => decode(raw.map((y) => y || 0))); // no value counts as an average one
  return [[all.at(-1), ...all.slice(0, count)], [point.predicted, ...all.slice(count)]];
}

function doAgree(rounds, mean) {
  return rounds.length > 1 && outputs.every((_, o) => {
    const largest = Math.max(...mean.map((own) => Math.abs(own[o])));
    return mean.every((own, index) => {
      const squares = rounds.reduce((sum, round) => sum + (round[index][o] - own[o]) ** 2, 0);
      return Math.sqrt(squares / rounds.length / (rounds.length - 1)) < model.tolerance * largest;
    });
  });
}

// It pauses after each walk, and gives `show` the result so far after each round.
function* explain(point, show) {
  const count = inputs.length, { background } = model, rounds = [];
  const terms = inputs.map((_, index) => {
    const own = new Float64Array(UNITS);
    addTerm(own, 0, index, point.values[index], 1);
    return own;
  });
  for (const orders of model.orders) {
    const round = inputs.map(() => outputs.map(() => 0)), baseline = outputs.map(() => 0);
    for (const [row, values] of background.entries()) {
      const order = orders.subarray(row * count, (row + 1) * count);
      const [forth, back] = walk(point, terms, values, order);
      outputs.forEach((_, o) => {
        baseline[o] += forth[0][o] / background.length;
        order.forEach((index, turn) => {
          const steps = forth[turn + 1][o] - forth[turn][o] + back[turn][o] - back[turn + 1][o];
          round[index][o] += steps / (2 * background.length);
        });
      });
      yield;
    }
    rounds.push(round);
    const sizes = round.map((own, index) =>
      own.map((_, o) => rounds.reduce((sum, each) => sum + each[index][o], 0) / rounds.length));
    show({ sizes, baseline, rounds: rounds.length });
    if (doAgree(rounds, sizes)) return;
  }
}
