// Find scores in the index, and load the rest from disk when it is first needed.
"use strict";

const loadedScripts = new Map();

/** Resolves to what a data script left on its own element. */
function loadScript(path) {
  if (!loadedScripts.has(path)) {
    const loading = new Promise((resolve, reject) => {
      const problem = `${path} is missing. If the report was written again, reload this page.`;
      const onerror = () => reject(new Error(problem));
      const script = h("script", { src: path, onload: () => resolve(script.values), onerror });
      document.head.append(script);
    });
    loadedScripts.set(path, loading);
  }
  return loadedScripts.get(path);
}

async function load([chunk, place]) {
  return (await loadScript(`data/${INDEX.chunks[chunk]}`))[place];
}

const scoreKey = ({ model, task, length }) => JSON.stringify([model, task, length]);
const scoresByKey = new Map(INDEX.scores.map((score) => [scoreKey(score), score]));

function findScore(where) {
  return scoresByKey.get(scoreKey(where));
}

function requireScore(where) {
  const score = findScore(where);
  if (!score) throw new Error("This report has no such score. Choose one from the leaderboard.");
  return score;
}

function scoreRoute({ model, task, length }, view = "score", further = {}) {
  return route(view, { model, task, length, ...further });
}

const titleOf = ({ task, length }) => `${task} at ${length}`;
