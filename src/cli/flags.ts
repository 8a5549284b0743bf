import { type Command, Option } from 'commander'
import { PROVIDER_NAMES, ROUTE_NAMES } from '../protocol/provider-names.ts'
import { readText } from '../store/files/text-file.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, parseJson } from '../support/json.ts'
import { quote, suggest } from '../support/text.ts'

/** Reads `@file` as the text of that file. Use `@@` for text that starts with a literal `@`. */
function textOrFile(value: string): string {
  if (!value.startsWith('@') || value.startsWith('@@')) return value.replace(/^@@/, '@')
  return readText(value.slice(1)).replace(/\r\n?/g, '\n').trim()
}

/** Parses a number. Other text is passed through, so that the library accepts it ('30s') or reports the error. */
export const number = (value: string): unknown =>
  value === 'null' ? null : value.trim() === '' || Number.isNaN(Number(value)) ? value : Number(value)

export const range = (value: string): unknown => value.split(/,|\.\./).map(number)

export function json(value: string): unknown {
  // Commander's own error would echo the whole value, which may contain an API key.
  const source = value.startsWith('@') ? quote(value.slice(1)) : `The value that begins ${quote(value.slice(0, 10))}`
  return parseJson(textOrFile(value)) ?? fail(`${source} is not valid JSON. Mind the shell's quotes, or use @file.`)
}

function textOrList(value: string): unknown {
  const list = parseJson(textOrFile(value))
  return Array.isArray(list) ? list : textOrFile(value)
}

const asIs = (value: string) => value

type Flag = [value: string, help: string, read: (value: string) => unknown]

/** The library's options, each as the flag of the same name in kebab case. */
const FLAGS = {
  model: ['<name>', 'the model to measure', asIs],
  prompt: ['<text|@file>', 'what to ask (default: a short essay question)', textOrFile],
  system: ['<text|@file>', 'the system prompt', textOrFile],
  messages: ['<json|@file>', 'chat messages, in place of --prompt', json],
  provider: ['<name>', `${PROVIDER_NAMES.join(', ')} (default: ollama)`, asIs],
  url: ['<url>', "the server (default: the provider's usual variable or address)", asIs],
  endpoint: ['<route>', `${ROUTE_NAMES.join(', ')} (default: the provider's chat)`, asIs],
  input: ['<text|json|@file>', 'the text to embed, or a JSON list of texts to embed or rerank', textOrList],
  query: ['<text|@file>', 'what to rerank by', textOrFile],
  proxy: [
    '<url|true>',
    'a proxy, or true for HTTPS_PROXY and HTTP_PROXY (default: none)',
    (value) => (/^(true|false)$/.test(value) ? value === 'true' : value),
  ],
  tls: ['<json|@file>', 'the paths of PEM files: {"ca":"ca.pem","cert":…,"key":…}', json],
  apiKey: ['<key|@file>', "the key (default: the provider's usual variable)", textOrFile],
  headers: ['<json|@file>', 'extra request headers', json],
  maxTokens: ['<n>', 'the cap on each answer (default: 128)', number],
  contextLength: ['<n>', "the context length (default: the server's)", number],
  temperature: ['<n|null>', '(default: 0)', number],
  seed: ['<n|null>', '(default: 42)', number],
  body: ['<json|@file>', 'merged into the request', json],
  promptCache: ['<miss|allow>', 'whether a cached prompt may be used (default: miss)', asIs],
  mode: ['<mode>', 'warm, cold or cold-then-warm (default: warm)', asIs],
  warmup: ['<n>', 'unmeasured calls first (default: 1 for each stream)', number],
  timeoutMs: ['<time>', 'for one whole call, such as 30s (default: 2min)', number],
  maxErrorRate: ['<share>', 'the share of calls that may fail, such as 1% (default: 0)', number],
  price: ['<json>', 'USD per million tokens: {"input":3,"output":15}', json],
  serverCpu: [
    '[pid]',
    "read a local server's CPU time, on Linux; pid names its process",
    (pid) => (/^(true|false)$/.test(pid) ? pid === 'true' : { pid: number(pid) }),
  ],
  name: ['<text>', 'a title for the reports', asIs],
  task: ['<word>', 'a label for the kind of work, such as code', asIs],
  hardware: ['<text>', "the server's hardware (default: detected on loopback)", asIs],
  source: ['<source>', 'live, record or replay (default: live)', asIs],
  recording: ['<file>', 'the file to record to, or replay from', asIs],
  runs: ['<n>', 'measured calls (default: 5, or every row of a file)', number],
  concurrency: ['<n>', 'streams at once (default: 1)', number],
  durationMs: ['<time>', 'no call starts after this long, such as 60s', number],
  rate: ['<n>', 'open-loop load, in arrivals per second', number],
  arrivals: ['<poisson|constant>', 'how the calls of --rate are spaced (default: poisson)', asIs],
  shard: ['<i/n>', "this machine's share of the load, such as 2/4", asIs],
  startAt: ['<time>', 'when the shards begin, such as 2030-01-31T12:00:00Z', number],
  inputTokens: ['<n>', 'made-up prompts of this length', number],
  maxInFlight: ['<n>', 'the cap on calls in flight under --rate (default: 256)', number],
  metrics: [
    '<list>',
    'what to compare (default: tokPerSec,ttftMs,latencyMs)',
    (list) => list.split(',').map((name) => name.trim()),
  ],
  tolerance: ['<share>', 'the change that does not matter (default: 5%)', number],
  maxPairs: ['<n>', 'the most pairs to take (default: 300)', number],
  maxTimeMs: ['<time>', 'the most time to take, such as 90s (default: 5min; calibrate: 1min)', number],
} satisfies Record<string, Flag>

type Name = keyof typeof FLAGS

const NAMES = Object.keys(FLAGS) as Name[]
export const SIZE_FLAGS: Name[] = ['runs', 'durationMs', 'arrivals', 'maxInFlight']
export const LOAD_FLAGS: Name[] = ['concurrency', 'rate', ...SIZE_FLAGS]
export const SHARD_FLAGS: Name[] = ['shard', 'startAt']
export const PAIR_FLAGS: Name[] = ['metrics', 'tolerance', 'maxPairs', 'maxTimeMs']
const TARGET_FLAGS = NAMES.filter(
  (name) => ![...LOAD_FLAGS, ...SHARD_FLAGS, ...PAIR_FLAGS, 'inputTokens'].includes(name),
)

export const kebab = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)

/** Adds a flag for each of `options` that is in the table. */
export function addFlags(command: Command, options: readonly string[]): Command {
  for (const name of options.flatMap((option) => NAMES.find((known) => known === option) ?? [])) {
    const [value, help, read] = FLAGS[name]
    command.addOption(new Option(`--${kebab(name)} ${value}`, help).argParser(read))
  }
  return command
}

export function addMeasuringFlags(command: Command, more: Name[]): Command {
  addFlags(command, [...TARGET_FLAGS.slice(0, 4), ...more, ...TARGET_FLAGS.slice(4)])
  return addOutputFlags(
    command
      .option('--keep-text', "keep the answers' text in the recording")
      .option('--no-lock', 'do not take turns with other measurements of the server')
      .option('--fake', 'try it on a built-in fake daemon, with no server'),
  )
}

export const addOutputFlags = (command: Command): Command =>
  command
    .optionsGroup('Reports:')
    .option('--json <file>', 'save everything that was measured')
    .option('--markdown <file>', 'write a summary for a pull request')
    .option('--csv <file>', 'write one row for each call')
    .option('--html <file>', 'write one page with charts')

/** Rejects a repeated flag. By default, Commander silently keeps the last value. */
export const once =
  (flag: string) =>
  (value: string, earlier?: string): string =>
    earlier === undefined ? value : fail(`${flag} is given twice, and takes one option. Run the command once for each.`)

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value]

/** Splits `option=value`, and returns the parser for that option's values too. */
function assignment(
  text: string,
  flag: string,
  extra: string[] = [],
): [name: string, value: string, read: (value: string) => unknown] {
  const [, key = '', value] = /^([^=]*)=(.*)$/s.exec(text) ?? []
  if (value === undefined) return fail(`${flag} takes option=value, such as ${flag} model=qwen2.5:7b.`)
  if (extra.includes(key)) return [key, value, asIs]
  const name = NAMES.find((known) => known === key || kebab(known) === key)
  return name
    ? [name, value, FLAGS[name][2]]
    : fail(`${flag}: there is no option ${quote(key)}. ${suggest(key, [...NAMES, ...extra])}`)
}

export function readSide(assignments: string[], flag: string): JsonObject {
  const side: JsonObject = {}
  for (const [name, value, read] of assignments.map((text) => assignment(text, flag, ['snapshot']))) {
    if (name in side) fail(`${flag} sets ${quote(name)} twice. Leave one out.`)
    side[name] = read(value)
  }
  return side
}

/** Parses `option=a,b,c`. Values that contain commas can be given as a JSON list. */
export function readVary(text: string): JsonObject {
  const [name, values, read] = assignment(text, '--vary')
  return { [name]: values.startsWith('[') ? json(values) : values.split(',').map((value) => read(value.trim())) }
}
