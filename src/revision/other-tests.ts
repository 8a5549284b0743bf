// Finds the tests of a file by scanning its text, because the package has no parser for TypeScript or JSX.

const TEST_CALL = /(?<=(?:^|[;{])[ \t]*)(?:test|it|describe|suite)(?:\.\w+)*(?=\()/gm

/** Comments, strings and regular expressions, whose brackets do not count. Or else any one character. */
const TOKEN =
  /\/\/.*|\/\*[\s\S]*?\*\/|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|(?<=[(,=:[!&|?]\s*)\/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n[])+\/|[\s\S]/y

const TEMPLATE_TEXT = /(?:\\[\s\S]|\$(?!\{)|[^`\\$])*/y

function matchAt(pattern: RegExp, source: string, at: number): string {
  pattern.lastIndex = at
  return pattern.exec(source)?.[0] ?? ''
}

/** The position after the template literal that opens at `start`, or `Infinity` if it is never closed. */
function skipTemplate(source: string, start: number): number {
  let at = start + 1
  while (at < source.length) {
    at += matchAt(TEMPLATE_TEXT, source, at).length
    if (source[at] === '`') return at + 1
    at = skipBrackets(source, at + 1)
  }
  return Infinity
}

/** The position after the bracket that closes the one at `start`, or `Infinity` if there is none. */
function skipBrackets(source: string, start: number): number {
  const closing = { '(': ')', '[': ']', '{': '}' }[source.charAt(start)]
  let at = start + 1
  while (at < source.length) {
    const token = matchAt(TOKEN, source, at)
    if (/^[)\]}]$/.test(token)) return token === closing ? at + 1 : Infinity
    if (token === '`') at = skipTemplate(source, at)
    else at = /^[([{]$/.test(token) ? skipBrackets(source, at) : at + token.length
  }
  return Infinity
}

/** Whether a call with these arguments may declare the test or one of its suites. Any placeholder matches any text. */
function mayDeclare(args: string, testName: string): boolean {
  const title = /^\(\s*(['"`])((?:(?!\1)[^\\])*)\1\s*,/.exec(args)?.[2]
  if (title === undefined || /\$\{[^}]*\{/.test(title)) return true
  return title.split(/%.|\$\{.*?\}|\$[\w.#]+/s).every((part) => testName.includes(part.trim()))
}

/** Removes the tests and suites that are certainly not `testName`, or around it. Line numbers stay the same. */
export function withoutOtherTests(source: string, testName: string | null): string {
  let kept = ''
  let copiedTo = 0
  for (const { 0: callee, index } of source.matchAll(TEST_CALL)) {
    if (testName === null || index < copiedTo || /\.(extend|scoped|override|before|after|around)/.test(callee)) continue
    // In `test.each(rows)(title, fn)`, the title is in the last pair of brackets.
    let [start, end] = [0, index + callee.length]
    while (source[end] === '(') [start, end] = [end, skipBrackets(source, end)]
    if (end === Infinity || mayDeclare(source.slice(start, end), testName)) continue
    kept += `${source.slice(copiedTo, index)}void 0;${source.slice(index, end).replace(/[^\n]/g, '')}`
    copiedTo = end
  }
  return kept + source.slice(copiedTo)
}
