// The first screen: does it fit, how long is a step and where does the time go, and what should change.
{
  const ADVICE_SHOWN = 3;
  const TONES = { products: "device", memory: "soft", "other work": "results", collectives: "collective", "the host": "wait" };
  const { title, basis, warnings, fit, step, advice, inPlaceOfAdvice } = data.answers;

  // A figure stays on one line with its unit.
  const unbroken = (text) => text.replace(/(\d) ([KMGTPE]iB|B|[mµn]?s)\b/g, "$1\u00a0$2");
  // What stands between backticks is code.
  const prose = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", "", part) : part));
  const fact = ([label, text]) => [element("dt", "", label), element("dd", "", ...text.split("; ").map((part) => element("div", "", unbroken(part))))];
  const facts = (all) => element("dl", "", ...all.flatMap(fact));

  document.title = `${data.program} · tandem`;
  byId("program").append(data.program, element("span", "quiet", title.slice(data.program.length)));
  byId("basis").append(...prose(basis.join(" ")));
  byId("warnings").append(...warnings.map((text) => element("p", "warning", element("b", "", "Warning: "), ...prose(text))));

  // The meter's whole length is the chip's memory. The paler part reaches to the most that is likely.
  const fill = (className, share) => styled(element("i", className), { width: percent(Math.min(share, 1)) });
  const meter = element("div", `meter stacked ${fit.tone}`, fill("likely", fit.likely[1]), fill("", fit.peak));
  byId("fit").append(element("p", `headline ${fit.tone}`, element("b", "verdict", fit.verdict)), meter, facts(fit.facts));

  const [before, ...after] = step.text.split(step.headline), whole = sum(step.shares.map((share) => share.seconds));
  byId("step").append(element("p", "headline quiet", before, after.length && element("b", "", step.headline), after.join(step.headline)));
  if (whole > 0) {
    const rows = step.shares.map(({ label, meaning, time, percent }) => {
      const figures = [element("b", "number", percent), element("span", "number", time)];
      return element("div", `share ${TONES[label]}`, element("i", "swatch"), label, ...figures, element("small", "quiet", meaning));
    });
    byId("step").append(element("div", "meter", ...step.shares.map((it) => fill(TONES[it.label], it.seconds / whole))), ...rows);
  }
  byId("step").append(facts(step.facts));

  const items = advice.map(({ change, effect, caveat }) => {
    const parts = [element("p", "", ...prose(change)), element("p", "effect", unbroken(effect)), caveat && element("p", "quiet", ...prose(caveat))];
    return element("li", "", ...parts);
  });
  const later = Object.assign(element("ol", "", ...items.slice(ADVICE_SHOWN)), { start: ADVICE_SHOWN + 1 });
  // Advice is about JAX or TensorFlow code, of which a TFLite model has none.
  byId("answers").classList.toggle("unadvised", Boolean(data.stretches));
  byId("advice").append(items.length ? element("ol", "", ...items.slice(0, ADVICE_SHOWN)) : element("p", "", inPlaceOfAdvice));
  if (later.children.length) byId("advice").append(element("details", "", element("summary", "quiet", `${later.children.length} more`), later));
}
