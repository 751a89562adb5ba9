// Run after the engine, in place of the page's controls.
const checked = unpacked({{ rows | tojson }}).map(assess);
let explanation = { sizes: [], baseline: [] };
if ({{ explains | tojson }}) {
  for (const _ of explain(checked[0], (found) => (explanation = found)));
}
const plain = (key, value) => (ArrayBuffer.isView(value) ? Array.from(value) : value);
console.log(JSON.stringify({
  values: checked.map((point) => point.values),
  predicted: checked.map((point) => point.predicted),
  intervals: checked.map((point) => point.intervals),
  ...explanation,
}, plain));
