// The part of the report that the reader works in. Users' text enters the page only as text nodes.

const $ = (selector) => document.querySelector(selector);
const stored = JSON.parse($("#data").textContent);
const { noun, total, length } = stored;

// ---- The rows, as payload.py stores them

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function fromPlanes(base64, Type) {
  const planes = new Uint8Array(await (await inflate(base64)).arrayBuffer());
  const bytes = new Uint8Array(planes.length);
  const width = Type.BYTES_PER_ELEMENT;
  for (let plane = 0, from = 0; plane < width; plane++) {
    for (let to = plane; to < bytes.length; to += width) bytes[to] = planes[from++];
  }
  return new Type(bytes.buffer);
}

const labels = await (await inflate(stored.labels)).json(); // by code: [label, name or null]
const rowsWith = await fromPlanes(stored.rowsWith, Float64Array); // by code, in the whole result
const lists = {}; // Row r holds codes[offsets[r]] up to codes[offsets[r + 1]].
const numbers = {};
for (const [name, arrays] of Object.entries(stored.lists)) {
  const [lengths, codes] = await Promise.all(arrays.map((each) => fromPlanes(each, Uint32Array)));
  const offsets = new Uint32Array(length + 1);
  for (let row = 0; row < length; row++) offsets[row + 1] = offsets[row] + lengths[row];
  lists[name] = { offsets, codes };
}
for (const [name, planes] of Object.entries(stored.numbers)) {
  numbers[name] = await fromPlanes(planes, Float64Array);
}

const DERIVED = {
  support: (xy, n) => xy / n,
  confidence: (xy, _n, x) => xy / x,
  lift: (xy, n, x, y) => (n * xy) / (x * y),
  leverage: (xy, n, x, y) => (n * xy - x * y) / n ** 2,
};
for (const { name } of stored.columns.filter(({ name }) => !lists[name] && !numbers[name])) {
  const [, measure, period] = name.match(/([a-z]+)(.*)/);
  const [xy, n, x, y] = ["count", "transactions", "antecedent_count", "consequent_count"].map(
    (count) => numbers[count + period],
  );
  numbers[name] = xy.map((count, row) => DERIVED[measure](count, n[row], x?.[row], y?.[row]));
}

const sides = Object.keys(lists).filter((name) => name !== "group");
const columns = Object.fromEntries(stored.columns.map((column) => [column.name, column]));
const allRows = Uint32Array.from({ length }, (_, row) => row);
columns.size = { name: "size", title: "Size", meaning: "how many items", style: "whole" };
numbers.size = allRows.map((row) =>
  sides.reduce((sum, side) => sum + lists[side].offsets[row + 1] - lists[side].offsets[row], 0),
);

function codesAt(name, row) {
  const { offsets, codes } = lists[name];
  return [...codes.subarray(offsets[row], offsets[row + 1])];
}

function numberAt(name, row) {
  const value = numbers[name][row];
  return stored.rounded.includes(name) ? Number(value.toPrecision(6)) : value;
}

/** By code, how many of `rows` hold it in this list. */
function tally(name, rows) {
  const { offsets, codes } = lists[name];
  const counts = new Uint32Array(labels.length);
  for (const row of rows) {
    for (let at = offsets[row]; at < offsets[row + 1]; at++) counts[codes[at]]++;
  }
  return counts;
}

/** How many of the `wanted` codes a row holds in these lists. */
function held(names, wanted, row) {
  let found = 0;
  for (const name of names) {
    const { offsets, codes } = lists[name];
    for (let at = offsets[row]; at < offsets[row + 1]; at++) found += wanted.includes(codes[at]);
  }
  return found;
}

// ---- Text

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const digits = (n) => ({ minimumFractionDigits: n, maximumFractionDigits: n });
// Shares and lifts are rounded down, so that a value typed in as a lower limit keeps its own row.
const down = { roundingMode: "floor" };
const whole = formatter(digits(0));
const large = formatter({ style: "percent", ...digits(1), ...down });
const small = formatter({ style: "percent", maximumSignificantDigits: 2, ...down });
const times = formatter({ ...digits(2), ...down });
const threeDigits = formatter({
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
const STYLES = {
  whole,
  percent: (value) => (Math.abs(value) < 0.01 ? small : large)(value),
  times: (value) => `${times(value)}×`,
  money: formatter(digits(2)),
  number: (value) => (value > 0 && value < 0.0001 ? "under 0.0001" : threeDigits(value)),
};
const counted = (n) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function chip(code) {
  const [label, name] = labels[code];
  const rest = name ? [" ", element("bdi", { className: "code" }, label)] : [];
  return element("span", { className: "chip" }, element("bdi", {}, name || label), ...rest);
}

const joined = (parts, separator) => parts.flatMap((part) => [separator, part].flat()).slice(1);

function nodesAt(name, row, separator) {
  if (lists[name]) return joined(codesAt(name, row).map(chip), separator);
  const value = numberAt(name, row);
  if (Number.isFinite(value)) return [STYLES[columns[name].style](value)];
  return [Number.isNaN(value) ? "–" : "∞"];
}

function tell(row) {
  const parts = stored.sentences.join(". ").split(/[{}]/);
  return parts.flatMap((part, at) => (at % 2 ? nodesAt(part, row, " and ") : part));
}

const heading = ({ title, meaning }) => [
  element("bdi", {}, title),
  " ",
  element("small", {}, meaning),
];

// ---- Filters. Each has `test`, for a row, `words`, for the reader, and `clear`.

const MODES = {
  all: (found, wanted) => found === wanted.length,
  any: (found) => found > 0,
  none: (found) => found === 0,
};

function picker(title, names, mode) {
  const input = element("select", { multiple: true });
  const label = element("label", { htmlFor: `picker-${$("#pickers").children.length}` }, title);
  input.id = label.htmlFor;
  $("#pickers").append(element("div", {}, label, input));
  const option = (value) => ({ value, text: labels[value].filter(Boolean).reverse().join(" · ") });
  const select = new TomSelect(input, {
    plugins: ["remove_button"],
    placeholder: "Type to search",
    hidePlaceholder: true,
    closeAfterSelect: true,
    refreshThrottle: 0, // Or a quick Enter takes a suggestion for what was typed before.
    sortField: "text", // after the closeness of the match
    render: { no_results: () => element("div", { className: "no-results" }, `In no ${noun} here`) },
    onItemAdd: () => select.setTextboxValue(""),
    onChange: update,
    // Listing every item takes a while, so it waits until they are asked for.
    onFocus() {
      const tallies = names.map((name) => tally(name, allRows));
      const codes = [...labels.keys()].filter((code) => tallies.some((counts) => counts[code]));
      select.addOptions(codes.map(option));
      select.refreshOptions();
    },
  });
  const chosen = () => select.items.map(Number);
  return {
    chosen,
    isSet: () => select.items.length > 0,
    tester() {
      const wanted = chosen();
      return (row) => MODES[mode](held(names, wanted, row), wanted);
    },
    words: () => [`${title}: `, ...joined(chosen().map(chip), " ")],
    clear: () => select.clear(true),
    add(code) {
      select.addOption(option(code));
      select.addItem(code, true);
    },
  };
}

function limits(column) {
  const isShare = column.style === "percent";
  const inputs = ["from", "to"].map((placeholder) =>
    element("input", {
      type: "number",
      step: "any",
      placeholder,
      ariaLabel: `${column.title} ${placeholder}`,
      oninput: update,
    }),
  );
  const unit = isShare ? "%" : "";
  const box = element("div", {}, element("span", {}, ...heading(column)), ...inputs, unit);
  box.classList.toggle("further", !column.main && column.name !== "size");
  $("#limits").append(box);
  // Dividing by 100 can be off in the last bit, and then 29% would not be 29 of 100.
  const bound = ({ value }, none) =>
    value === "" ? none : Number((value / (isShare ? 100 : 1)).toPrecision(15));
  const given = () => inputs.filter((input) => input.value !== "");
  return {
    inputs,
    isSet: () => given().length > 0,
    tester() {
      const [least, most] = [bound(inputs[0], -Infinity), bound(inputs[1], Infinity)];
      const values = numbers[column.name];
      return (row) => values[row] >= least && values[row] <= most;
    },
    words: () => [
      [column.title, ...given().map((each) => `${each.placeholder} ${each.value}${unit}`)].join(
        " ",
      ),
    ],
    clear() {
      for (const input of inputs) input.value = "";
    },
  };
}

const filters = { items: picker("With all of these items", sides, "all") };
if (lists.antecedent) {
  filters.antecedent = picker("If side holds all of", ["antecedent"], "all");
  filters.consequent = picker("Then side holds one of", ["consequent"], "any");
}
filters.without = picker("Without these items", sides, "none");
if (lists.group) filters.group = picker(columns.group.title, ["group"], "any");
for (const column of Object.values(columns)) {
  if (numbers[column.name]) filters[column.name] = limits(column);
}
const activeFilters = () => Object.values(filters).filter((filter) => filter.isSet());

// ---- The scatter chart. Rows that would be drawn on one spot share a dot, so none is left out.

const [GRID_X, GRID_Y] = [100, 50];
const LIFT_BANDS = [
  [25, "25 or more", "#f5a300"],
  [10, "10 to 25", "#f0622d"],
  [5, "5 to 10", "#d6408f"],
  [2, "2 to 5", "#9366d9"],
  [1, "1 to 2", "#5aa5d8"],
  [0, "under 1", "#9099a3"],
];
const P_BANDS = [
  [-0.001, "0.001 or less", "#f0622d"],
  [-0.05, "up to 0.05", "#9366d9"],
  [-1, "over 0.05", "#9099a3"],
];

function chooseAxes() {
  if (numbers.p) {
    const measure = lists.antecedent ? "confidence" : "support";
    const [x, y] = [`${measure}_before`, `${measure}_after`];
    return { x, y, colour: columns.p, strength: numbers.p.map((p) => -p), bands: P_BANDS };
  }
  if (numbers.lift) {
    const [x, y] = ["count", "confidence"];
    return { x, y, colour: columns.lift, strength: numbers.lift, bands: LIFT_BANDS };
  }
  const y = numbers.value ? "value" : "size";
  return { x: "count", y, strength: numbers[y], bands: [[-Infinity, "", "#5aa5d8"]] };
}
const axes = chooseAxes();
let chosenDot;

function scale(name) {
  const { title, style } = columns[name];
  const format = formatter({
    style: style === "percent" ? style : "decimal",
    maximumSignificantDigits: 6,
  });
  const callback = (value) => (style !== "whole" || Number.isInteger(value) ? format(value) : null);
  return {
    type: name === "count" ? "logarithmic" : "linear",
    title: { display: true, text: title },
    ticks: { callback, maxTicksLimit: 7, maxRotation: 0, autoSkipPadding: 24 },
    afterBuildTicks: name === "count" ? roundTicks : undefined,
  };
}

/** Ticks at 1, 2, 5, 10 and so on, if a few fit. The chart's own leave the low end bare. */
function roundTicks(axis) {
  const values = Array.from({ length: 45 }, (_, n) => [1, 2, 5][n % 3] * 10 ** Math.floor(n / 3));
  const within = values.filter((value) => value >= axis.min && value <= axis.max);
  if (within.length > 2) axis.ticks = within.map((value) => ({ value }));
}

// Grey that can be read on white and on black, since a canvas does not follow the theme.
Object.assign(Chart.defaults, { color: "#7d8792", borderColor: "#7d879233" });
const chart = new Chart($("canvas"), {
  type: "scatter",
  options: {
    animation: false,
    parsing: false,
    maintainAspectRatio: false,
    clip: false,
    layout: { padding: 8 },
    elements: {
      point: {
        radius: ({ raw }) => (raw === chosenDot ? 8 : 3),
        hoverRadius: 7,
        hitRadius: 10,
        borderWidth: 0,
      },
    },
    interaction: { mode: "nearest" },
    scales: { x: scale(axes.x), y: scale(axes.y) },
    plugins: {
      tooltip: { enabled: false }, // It cannot wrap a long name. The text under the chart can.
      legend: {
        display: Boolean(axes.colour),
        title: { display: true, text: `${axes.colour?.title}: ${axes.colour?.meaning}` },
        position: "top",
        onClick: null,
        labels: { usePointStyle: true, boxHeight: 7 },
      },
    },
    onHover: (_, [hit]) => describeDot(dotAt(hit) ?? chosenDot),
    onClick(_, [hit]) {
      chosenDot = dotAt(hit);
      describeDot(chosenDot);
      chart.update();
      drawTable();
    },
  },
});
const dotAt = (hit) => hit && chart.data.datasets[hit.datasetIndex].data[hit.index];

function describeDot(dot) {
  const others = dot?.rows.length > 1 ? ` This dot has ${counted(dot.rows.length)}.` : "";
  const hint = `Point at a dot to read it. Click or tap it to list its ${noun}s in the table.`;
  $("#pointed").replaceChildren(...(dot ? [...tell(dot.row), others] : [hint]));
}

function extent(values, rows) {
  let [least, most] = [Infinity, -Infinity];
  for (const row of rows) {
    if (values[row] < least) least = values[row];
    if (values[row] > most) most = values[row];
  }
  return [least, most];
}

/** Fits an axis to the rows, and gives each row's place on it, from 0 to 1. */
function fitAxis(axis, rows) {
  const [name, options] = [axes[axis], chart.options.scales[axis]];
  const values = numbers[name];
  let [min, max] = rows.length ? extent(values, rows) : [1, 1];
  if (name === "count") {
    [min, max] = [min / 1.2, max * 1.2];
    Object.assign(options, { min, max });
    return (row) => Math.log(values[row] / min) / Math.log(max / min);
  }
  if (min === max) [min, max] = [Math.min(0, min), max || 1];
  Object.assign(options, { suggestedMin: min, suggestedMax: max });
  return (row) => (values[row] - min) / (max - min);
}

function drawScatter() {
  const [xs, ys, { strength }] = [numbers[axes.x], numbers[axes.y], axes];
  const least = axes.x === "count" ? 1 : 0; // A log scale has no place for 0.
  const rows = matching.filter((row) => xs[row] >= least && !Number.isNaN(ys[row]));
  const [placeX, placeY] = [fitAxis("x", rows), fitAxis("y", rows)];
  const dots = new Map();
  for (const row of rows) {
    const spot = Math.round(placeX(row) * GRID_X) * (GRID_Y + 1) + Math.round(placeY(row) * GRID_Y);
    if (!dots.has(spot)) dots.set(spot, { row, rows: [] });
    const dot = dots.get(spot);
    dot.rows.push(row);
    if (strength[row] > strength[dot.row]) dot.row = row;
  }
  const sets = axes.bands.map(([, label, backgroundColor]) => ({
    label,
    backgroundColor,
    data: [],
  }));
  for (const dot of dots.values()) {
    const band = axes.bands.findIndex(([from]) => strength[dot.row] >= from);
    sets.at(band).data.push({ ...dot, x: xs[dot.row], y: ys[dot.row] });
  }
  chart.data.datasets = sets.filter((set) => set.data.length);
  chart.update();
  describeDot();
  const unplaced = matching.length - rows.length;
  const why = numbers.p ? "with an If side seen only before or only after" : "never seen";
  $("#unplaced").textContent = unplaced ? `Not drawn: ${counted(unplaced)} ${why}.` : "";
}

// ---- Bars: which items the rows in view hold. A click on one filters by it.

const BARS = 8;
const BAR_TITLES = { items: "Items", antecedent: "If side", consequent: "Then side" };
const barLists = Object.keys(lists).map((name) => {
  const list = element("ol", { className: "bars" });
  const title = BAR_TITLES[name] ?? columns.group.title;
  const caption = element("h3", {}, ...heading({ title, meaning: `in how many ${noun}s` }));
  $("#charts").append(element("figure", { id: `bars-${name}` }, caption, list));
  return [name, list];
});

function drawBars(name, list) {
  const counts = tally(name, matching);
  const top = [...counts.keys()].filter((code) => counts[code]);
  top.sort((a, b) => counts[b] - counts[a]);
  const bars = top.slice(0, BARS).map((code) => {
    const style = `--share: ${counts[code] / counts[top[0]]}`;
    const onclick = () => {
      filters[name].add(code);
      update();
    };
    const content = [chip(code), " ", element("span", {}, whole(counts[code]))];
    return element("li", {}, element("button", { className: "bar", style, onclick }, ...content));
  });
  list.replaceChildren(...bars);
}

// ---- The table. DataTables asks for one page at a time, as it would ask a server.

let matching = allRows; // the rows that pass the filters
let inView = allRows; // those in the table, in its order
const sorted = { "": allRows }; // They come with those that stand out most first.

function sortKeys(name) {
  if (numbers[name]) return numbers[name];
  const collator = new Intl.Collator("en", { numeric: true });
  const shown = labels.map(([label, name]) => name || label);
  const places = [];
  const order = [...shown.keys()].sort((a, b) => collator.compare(shown[a], shown[b]));
  for (const [place, code] of order.entries()) places[code] = place;
  return allRows.map((row) => places[lists[name].codes[lists[name].offsets[row]]]);
}

function inOrder(rows, order) {
  const key = order?.dir ? `${order.column} ${order.dir}` : "";
  if (!sorted[key]) {
    const sign = order.dir === "asc" ? 1 : -1;
    const keys = Float64Array.from(sortKeys(stored.columns[order.column].name));
    const last = keys.map((key) => (Number.isNaN(key) ? Infinity : sign * key));
    sorted[key] = allRows.slice().sort((a, b) => last[a] - last[b] || a - b);
  }
  const wanted = new Uint8Array(length);
  for (const row of rows) wanted[row] = 1;
  return sorted[key].filter((row) => wanted[row]);
}

const headers = stored.columns.map((column) => element("th", {}, ...heading(column)));
$("#rows").replaceChildren(element("thead", {}, element("tr", {}, ...headers)));
const table = new DataTable("#rows", {
  serverSide: true,
  ajax({ draw, start, length: size, order }, respond) {
    inView = inOrder(chosenDot?.rows ?? matching, order[0]);
    const data = Array.from(inView.subarray(start, start + size), (row) => ({ row }));
    respond({ draw, data, recordsTotal: inView.length, recordsFiltered: inView.length });
  },
  columns: stored.columns.map(({ name, title, style, main }) => ({
    data: "row",
    render: (row) => element("span", {}, ...nodesAt(name, row, " ")),
    createdCell: (cell) => cell.setAttribute("data-title", title),
    className: `${style} ${name}`,
    type: "string",
    visible: main,
    orderSequence: lists[name] || name === "p" ? ["asc", "desc", ""] : ["desc", "asc", ""],
  })),
  order: [],
  orderMulti: false,
  autoWidth: false,
  pageLength: 25,
  lengthMenu: [25, 100, 500],
  layout: { topStart: null, topEnd: null, bottomStart: ["info", "pageLength"] },
  language: {
    info: "Rows _START_ to _END_ of _TOTAL_",
    infoEmpty: "",
    lengthMenu: "_MENU_ a page",
    emptyTable: `No ${noun} on this page passes all the filters.`,
  },
});

function drawTable() {
  table.draw();
  const reasons = activeFilters().map((filter) => filter.words());
  if (chosenDot) reasons.push(["In the chosen dot"]);
  const among = length < total ? `${counted(length)} on this page` : counted(length);
  const notes = reasons.map((words) => element("span", {}, ...words, "."));
  if (length < total) {
    const picked = ["items", "antecedent", "consequent", "group"].flatMap(
      (name) => filters[name]?.chosen() ?? [],
    );
    for (const code of picked) {
      const rest = ` is in ${counted(rowsWith[code])} of the full result.`;
      notes.push(element("span", {}, chip(code), rest));
    }
  }
  const count = element(
    "b",
    {},
    reasons.length ? `${whole(inView.length)} of ${among}.` : `${among}.`,
  );
  $("#status").replaceChildren(...joined([count, ...notes], " "));
  $("#clear").disabled = !reasons.length;
}

function update() {
  chosenDot = undefined;
  matching = activeFilters().reduce((rows, filter) => rows.filter(filter.tester()), allRows);
  drawTable();
  drawScatter();
  for (const [name, list] of barLists) drawBars(name, list);
}

// ---- Saving. In a JSON list a spreadsheet takes no label for a number, a date or a formula.

function saveCsv() {
  const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
  const hasNames = labels.some(([, name]) => name);
  const listed = (name, text) => (row) =>
    quoted(JSON.stringify(codesAt(name, row).map((code) => text(labels[code]))));
  const fields = stored.columns.flatMap(({ name, title }) => {
    if (numbers[name]) return [[title, (row) => `${numberAt(name, row)}`.replace("NaN", "")]];
    if (name === "group") return [[`Group: ${title}`, listed(name, ([label]) => label)]];
    const codes = [hasNames ? `${title} (codes)` : title, listed(name, ([label]) => label)];
    const names = [title, listed(name, ([label, name]) => name || label)];
    return hasNames ? [names, codes] : [codes];
  });
  const lines = Array.from(inView, (row) => fields.map(([, cell]) => cell(row)).join());
  // Without the byte-order mark, Excel does not take the file as UTF-8.
  const text = [
    "\ufeff",
    fields.map(([title]) => quoted(title)).join(),
    "\r\n",
    lines.join("\r\n"),
  ];
  const href = URL.createObjectURL(new Blob([...text, "\r\n"], { type: "text/csv" }));
  element("a", { href, download: `${length < total ? "some " : ""}${noun}s.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function showOnly(codes, group = []) {
  for (const filter of Object.values(filters)) filter.clear();
  for (const code of codes) filters.items.add(code);
  for (const code of group) filters.group.add(code);
  update();
}

for (const button of document.querySelectorAll("[data-row]")) {
  const row = Number(button.dataset.row);
  button.onclick = () => {
    const codes = sides.flatMap((side) => codesAt(side, row));
    showOnly(codes, lists.group && codesAt("group", row));
    $("#explore").scrollIntoView();
  };
}
$("#clear").onclick = () => showOnly([]);
$("#save").onclick = saveCsv;
$("#all-columns").onchange = ({ target: { checked } }) => {
  document.body.classList.toggle("all-columns", checked);
  table.columns((at) => !stored.columns[at].main).visible(checked);
};
$("#all-columns").parentElement.hidden = stored.columns.every(({ main }) => main);
document.body.classList.add("scripted");
update();
