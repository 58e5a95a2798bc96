// The search page. SEARCH_INDEX comes from searchindex.js, which ../search.py writes.
const HAN = /\p{Script=Han}/u;
const WORDS = /\p{Script=Han}+|(?:(?!\p{Script=Han})[\p{L}\p{N}_])+/gu;
const MAX_QUERY = 200; // characters

const wordsOf = (text) => text.normalize("NFKC").toLowerCase().match(WORDS) ?? [];
const count = (text, pattern) => text.match(pattern)?.length ?? 0;
const textOf = ({ title, shown, folded }) => `${title} ${shown} ${folded}`;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
for (const page of SEARCH_INDEX.pages) page.text = page.sections.map(textOf).join(" ");

// Chinese is found anywhere. An English word is found with any ending: masks finds masking.
function sourceOf(word) {
  if (HAN.test(word)) return word;
  const stem = word.replace(/(?<=.{4})(ing|ed|ies|es|e|y)$|(?<=.[^s])s$/, "");
  return `(?<![a-z\\d])${stem}${stem.length > 3 ? "[a-z]*" : "s?(?![a-z])"}`;
}
const patternOf = (...words) => new RegExp(words.map(sourceOf).join("[\\s\\p{P}]*"), "giu");

// A run of Chinese that no page holds is several words. Cut it, but never inside a glossary term.
function cut(run) {
  if (!HAN.test(run) || SEARCH_INDEX.pages.some((page) => page.text.includes(run))) return [run];
  const terms = SEARCH_INDEX.glossary.flatMap((row) => row.terms);
  const [term] = terms.filter((each) => each.length > 1 && run.includes(each)).sort((a, b) => b.length - a.length);
  if (term) return [term, ...run.split(term).filter(Boolean).flatMap(cut)];
  return [...new Intl.Segmenter("zh", { granularity: "word" }).segment(run)].map((each) => each.segment);
}

// A word counts most in a heading, and each repeat in the text counts less than the one before.
function bestSection(page, patterns) {
  const worth = (section, pattern) =>
    (count(section.title, pattern) ? 4 : 0) + Math.log2(1 + count(textOf(section), pattern));
  const scores = page.sections.map((section) => sum(patterns.map((each) => worth(section, each))));
  const score = Math.max(...scores);
  return { page, patterns, section: page.sections[scores.indexOf(score)], score };
}

// The lesson that the glossary names for this very term, even if the lesson uses its other name.
function fromGlossary(words, chinese) {
  const plain = (list) => list.filter((word) => word !== "to").join(" ").replace(/s$/, "");
  return SEARCH_INDEX.glossary
    .filter(({ terms }) => terms.some((term) => plain(wordsOf(term)) === plain(words)))
    .flatMap(({ row, terms, lesson }) => {
      const name = `notebooks/${chinese ? "zh/" : ""}${lesson}_`;
      return SEARCH_INDEX.pages.filter((page) => page.name.startsWith(name)).map((page) => {
        const names = count(page.text, patternOf(...words)) ? [words] : terms.map(wordsOf);
        return { ...bestSection(page, names.map((each) => patternOf(...each))), row };
      });
    });
}

// Every page that holds all the words, best first. A lesson is listed in one edition only.
function search(query, chinesePage) {
  const typed = wordsOf(query.slice(0, MAX_QUERY));
  if (!typed.length) return [];
  const chinese = chinesePage || HAN.test(query);
  const words = [...new Set(typed.flatMap(cut))].map((word) => patternOf(word));
  const phrase = patternOf(...typed);
  const found = SEARCH_INDEX.pages
    .filter((page) => words.every((word) => count(page.text, word)))
    .map((page) => {
      const hit = bestSection(page, [phrase, ...words]);
      hit.score += 2 * Math.log2(1 + count(page.text, phrase));
      hit.score += count(page.sections[0].title, phrase) ? 8 : 0;
      hit.score += hit.section.title === query.trim() ? 20 : 0; // such as a function's name
      hit.score += page.name.startsWith("notebooks/") && page.chinese === chinese ? 4 : 0;
      return hit;
    });
  const hits = [...fromGlossary(typed, chinese), ...found.sort((a, b) => b.score - a.score)];
  const names = hits.map((hit) => hit.page.name);
  return hits.filter(
    ({ page }, place) => names.indexOf(page.name) === place && (page.chinese === chinese || !names.includes(page.twin)),
  );
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The words around the first match. A solution or an outcome is never quoted.
function excerpt({ shown }, patterns) {
  const first = patterns.map((pattern) => shown.search(pattern)).find((place) => place >= 0) ?? 0;
  const start = Math.max(0, first - 50);
  const text = (start ? "…" : "") + shown.slice(start, start + 170) + (start + 170 < shown.length ? "…" : "");
  const pieces = text.split(new RegExp(`(${patterns.map((pattern) => pattern.source).join("|")})`, "iu"));
  return element("p", {}, ...pieces.map((piece, place) => (place % 2 ? element("mark", {}, piece) : piece)));
}

function show(query) {
  const status = document.getElementById("search-status");
  const hits = search(query, document.documentElement.lang.startsWith("zh"));
  status.textContent = hits.length ? status.dataset.found.replace("{n}", hits.length) : status.dataset.nothing;
  for (const { page, section, patterns, row } of hits) {
    const title = [...new Set([page.sections[0].title, section.title])].join(" › ");
    const item = element("li", {}, element("a", { href: `${page.name}.html#${section.anchor}` }, title));
    if (row) item.append(element("p", { className: "term" }, `${status.dataset.glossary}: ${row}`));
    item.append(excerpt(section, patterns));
    document.getElementById("search-results").append(item);
  }
}

const asked = new URLSearchParams(location.search).get("q") ?? "";
for (const box of document.getElementsByName("q")) box.value = asked;
if (asked.trim()) show(asked);
