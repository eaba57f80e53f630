// The data, the summary, and the one key that is chosen. Text enters the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function duration(nanoseconds) {
  const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3]].find(([, size]) => nanoseconds >= size) ?? ["ns", 1];
  return `${+(nanoseconds / size).toPrecision(5)} ${unit}`;
}

const choice = { key: null, listeners: [] };

// `end` is the side whose line is to be brought into view.
function choose(key, end) {
  choice.key = key;
  const { name, to, types, purpose } = data.keys[key];
  byId("selection").textContent = `${name}: ${types} to the ${to}${purpose && `; ${purpose}`}`;
  choice.listeners.forEach((listener) => listener(end));
}

document.title = `${data.program} · tandem`;
byId("program").append(data.program, element("span", "quiet", ` on a simulated ${data.chip}`));
byId("basis").textContent = data.basis.join(" ");
byId("advice").append(...data.advice.map((sentence, at) => element("p", at ? "quiet" : "", sentence)));
for (const { title, value, detail, share, tone } of data.cards) {
  const card = element("div", `card ${tone ?? ""}`, element("div", "title quiet", title));
  card.append(element("b", "", value), element("span", "quiet", detail));
  if (tone) {
    const fill = element("i", "");
    fill.style.width = `${Math.min(share ?? 0, 1) * 100}%`;
    card.append(element("div", "meter", fill));
  }
  byId("cards").append(card);
}
