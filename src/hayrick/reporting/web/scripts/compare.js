// Two models side by side: every gap with its test, and one task's samples, disagreements first.
"use strict";

async function compareView({ first, second, task, length }) {
  const top = heading("Compare", "Two models on the samples that they share.");
  if (INDEX.models.length < 2) return [top, h("p.empty", "This needs two models in one run.")];
  if (!INDEX.models.includes(first)) first = INDEX.models[0];
  const others = INDEX.models.filter((model) => model !== first);
  if (!others.includes(second)) second = others[0];

  const choices = { first, second, task, length };
  const go = (change) => (location.hash = route("compare", { ...choices, ...change }));
  const gaps = await loadGaps(first, second);
  const pair = [first, second].map((model) => findScore({ model, task, length }));
  const chosen = pair.every(Boolean) && (await Promise.all(pair.map((score) => load(score.at))));
  const opened = chosen && chosen[0].samples;
  const shown = gaps.filter(({ scores }) => !opened || scores[0] === pair[0]);
  return [
    top,
    h(
      "div.controls",
      menu("First model", INDEX.models, first, (first) => go({ first })),
      menu("Second model", others, second, (second) => go({ second })),
      opened && h("nav.tabs", h("a", { href: route("compare", { first, second }) }, "All tasks")),
    ),
    shown.length
      ? tableBlock(gapsTable(shown, first, second))
      : h("p.empty", "They share no task."),
    opened && pairedSamples(pair, chosen),
  ];
}

/** The scores that both models have, each with its test if there is one. */
async function loadGaps(first, second) {
  const stored = INDEX.pairs.find(([a, b]) => [a, b].every((m) => m === first || m === second));
  const [turned, tests] = [stored?.[0] !== first, new Map()];
  for (const row of stored ? await load(stored[2]) : []) {
    const [number, gap, low, high, p, adjusted, samples, needed] = row;
    const estimate = turned ? { gap: -gap, low: -high, high: -low } : { gap, low, high };
    tests.set(titleOf(INDEX.scores[number]), { ...estimate, p, adjusted, samples, needed });
  }
  return INDEX.scores
    .filter((score) => score.model === first)
    .sort((one, other) => other.mean - one.mean)
    .map((score) => [score, findScore({ ...score, model: second })])
    .filter(([, theirs]) => theirs)
    .map((scores) => ({ scores, test: tests.get(titleOf(scores[0])) }));
}

function gapsTable(gaps, first, second) {
  const rows = gaps.map(({ scores: [ours, theirs], test }) => {
    const { task, length, mean } = ours;
    const href = mean ? null : route("compare", { first, second, task, length });
    return [
      { text: titleOf(ours), href },
      ours.cell,
      theirs.cell,
      test && { text: signed(test.gap), value: test.gap, low: test.low, high: test.high },
      test && pValueCell(test),
      finding(test, [ours, theirs]),
    ];
  });
  return {
    title: `${second} against ${first}`,
    columns: [
      { title: "task", kind: "text" },
      ...[first, second, "gap"].map((title) => ({ title, kind: "estimate" })),
      { title: "adjusted p", kind: "number" },
      { title: "finding", kind: "text" },
    ],
    rows,
    notes: [
      "The gap is the second less the first, with its 95% interval. As on the leaderboard, p is " +
        "adjusted for all the pairs of models on that task. Choose a task to see its samples.",
    ],
  };
}

function pValueCell({ p, adjusted }) {
  const show = (value) => (value < 0.001 ? "<0.001" : decimal(value));
  const detail = show(p) === show(adjusted) ? "" : `${show(p)} on its own`;
  return { text: show(adjusted), value: adjusted, detail };
}

function whyUntested(scores) {
  const unranked = scores.some(({ cell }) => !cell.rank);
  return unranked ? "incomplete, or of another recipe" : "fewer than two shared documents";
}

function finding(test, scores) {
  if (!test) return { text: "not tested", detail: whyUntested(scores) };
  const ahead = scores[test.gap > 0 ? 1 : 0].model;
  if (test.adjusted < INDEX.level) return { text: `${ahead} is ahead` };
  const remedy = test.needed && `about ${count(test.needed)} samples would settle it`;
  return { text: `a tie on ${count(test.samples)} samples`, detail: remedy || "" };
}

function pairedSamples(scores, abouts) {
  const theirs = new Map(abouts[1].samples.map((sample) => [sample.name, sample]));
  // Where one has no score they do not disagree, but that is still worth seeing before the rest.
  const distance = ([a, b]) =>
    a.score == null || b.score == null ? Number.MIN_VALUE : Math.abs(a.score - b.score);
  const pairs = abouts[0].samples
    .filter((sample) => theirs.has(sample.name))
    .map((sample) => [sample, theirs.get(sample.name)])
    .sort((one, other) => distance(other) - distance(one));
  const wins = (side) => pairs.filter((pair) => pair[side].score > pair[1 - side].score).length;
  const summary = scores.map(({ model }, side) => `${model} scores higher on ${count(wins(side))}`);
  const list = h("div.pairs");
  const more = inBatches(list, pairs, 20, (pair) => pairCard(scores, pair));
  return h(
    "section",
    h("h2", "Samples, disagreements first"),
    h("p.quiet", `Of ${count(pairs.length)} shared samples, ${summary.join(" and ")}.`),
    list,
    more,
  );
}

function pairCard(scores, pair) {
  // Prompts are fitted to each model's tokenizer, so a sample's reference can differ too.
  const shared = pair[0].reference === pair[1].reference;
  const sides = pair.map((sample, side) => {
    const href = scoreRoute(scores[side], "sample", { sample: sample.name });
    const title = h("h4", h("a", { href }, scores[side].model));
    return h("div", title, verdictLine(sample), replyFacts(sample, !shared));
  });
  return h(
    "article.card",
    h("h3", `Sample ${pair[0].name}`),
    shared && !pair[0].private && facts([["reference", quoted(pair[0].reference)]]),
    h("div.columns", sides),
  );
}
