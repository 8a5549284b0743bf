import type { Command } from 'commander'
import type { FunctionOptions } from '../app/plan.ts'
import type { CapacityOptions } from '../commands/capacity.ts'
import type { CompareOptions } from '../commands/compare/options.ts'
import type { FitOptions } from '../commands/fit/fit-profile.ts'
import type { RankOptions } from '../commands/rank.ts'
import type { SweepOptions } from '../commands/sweep.ts'
import { PROVIDER_NAMES, ROUTE_NAMES } from '../protocol/provider-names.ts'
import type { BenchmarkOptions } from '../request/options.ts'
import { readText } from '../store/files/text-file.ts'
import { fail } from '../support/errors.ts'
import { asObject, type JsonObject, parseJson } from '../support/json.ts'
import { plain, quote, suggest } from '../support/text.ts'
import { type Limit, readBudget } from '../verdict/budgets/budget.ts'

/** Reads `@file` as the text of that file. Use `@@` for text that starts with a literal `@`. */
function textOrFile(value: string): string {
  if (!value.startsWith('@') || value.startsWith('@@')) return value.replace(/^@@/, '@')
  return readText(value.slice(1)).replace(/\r\n?/g, '\n').trim()
}

/** Parses a number. Other text is passed through, so that the library accepts it ('30s') or reports the error. */
export const number = (value: string): unknown =>
  value === 'null' ? null : value.trim() === '' || Number.isNaN(Number(value)) ? value : Number(value)

export function json(value: string): unknown {
  // Commander's own error would echo the whole value, which may contain an API key.
  const source = value.startsWith('@') ? quote(value.slice(1)) : `The value that begins ${quote(value.slice(0, 10))}`
  return parseJson(textOrFile(value)) ?? fail(`${source} is not valid JSON. Mind the shell's quotes, or use @file.`)
}

function textOrList(value: string): unknown {
  const list = parseJson(textOrFile(value))
  return Array.isArray(list) ? list : textOrFile(value)
}

export const asIs = (value: string) => value

export type Flag = [value: string, help: string, read: (value: string) => unknown]

/** Options that take a function or an object that only code can create, or that only apply to an app's function. */
type CodeOnlyOption = 'signal' | 'onProgress' | 'normalize' | keyof FunctionOptions

/** Options whose flags are declared separately: switches, the workload flags, and those that one command parses. */
type CustomOption =
  'keepText' | 'lock' | 'severalChanges' | 'workload' | 'base' | 'head' | 'vary' | 'budget' | 'variants'

type LibraryOption = keyof (BenchmarkOptions &
  CompareOptions &
  SweepOptions &
  CapacityOptions &
  FitOptions &
  RankOptions)

type Name = Exclude<LibraryOption, CodeOnlyOption | CustomOption> | 'inputTokens'

/** A flag for each library option, named in kebab case. A new option does not compile until it is listed here or above. */
const FLAGS: Record<Name, Flag> = {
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
  price: [
    '<json|list>',
    'USD per million tokens, as {"input":3,"output":15}, or the bundled list prices',
    (value) => (value === 'list' ? value : json(value)),
  ],
  serverCpu: [
    '[pid]',
    "read a local server's CPU time, on Linux; pid names its process",
    (pid) => (/^(true|false)$/.test(pid) ? pid === 'true' : { pid: number(pid) }),
  ],
  name: ['<text>', 'a title for the reports', asIs],
  task: ['<word>', 'a label for the kind of work, such as code', asIs],
  hardware: ['<text>', "the server's hardware (default: detected on loopback)", asIs],
  source: ['<source>', 'live, record, replay or auto (default: live)', asIs],
  recording: ['<file>', 'the file to record to, or replay from', asIs],
  runs: ['<n>', 'measured calls (default: 5, or every row of a file)', number],
  concurrency: ['<n>', 'streams at once (default: 1)', number],
  durationMs: ['<time>', 'no call starts after this long, such as 60s', number],
  rate: ['<n>', 'open-loop load, in arrivals per second', number],
  arrivals: ['<poisson|constant>', 'how the calls of --rate are spaced (default: poisson)', asIs],
  shard: ['<i/n>', "this machine's share of the load, such as 2/4", asIs],
  startAt: ['<time>', 'when the shards begin, such as 2030-01-31T12:00:00Z', number],
  inputTokens: ['<n>', 'generated prompts of this length', number],
  maxInFlight: ['<n>', 'the cap on calls in flight under --rate (default: 256)', number],
  metrics: [
    '<list>',
    'what to compare (default: tokPerSec,ttftMs,latencyMs)',
    (list) => list.split(',').map((name) => name.trim()),
  ],
  by: ['<metric>', 'what to rank by (default: tokPerSec, or totalTokPerSec with --concurrency)', asIs],
  tolerance: ['<share>', 'the change that does not matter (default: 5%)', number],
  maxPairs: ['<n>', 'the most pairs to take (default: 300)', number],
  maxTimeMs: ['<time>', 'the most time to take, such as 90s (default: 5min; calibrate: 1min)', number],
  maxPromptTokens: ['<n>', 'the longest prompt to cover (default: 2200, and more on a quick server)', number],
}

const NAMES = Object.keys(FLAGS) as Name[]
const SIZE_FLAGS: Name[] = ['runs', 'durationMs', 'arrivals', 'maxInFlight']

/** The flags that only some of the measuring commands take. */
export const FLAG_GROUPS = {
  size: SIZE_FLAGS,
  load: ['concurrency', 'rate', ...SIZE_FLAGS],
  shard: ['shard', 'startAt'],
  pairs: ['metrics', 'tolerance', 'maxPairs', 'maxTimeMs'],
} satisfies Record<string, Name[]>

const OPTIONAL_FLAGS = [...Object.values(FLAG_GROUPS).flat(), 'inputTokens', 'maxPromptTokens', 'by']
const TARGET_FLAGS = NAMES.filter((name) => !OPTIONAL_FLAGS.includes(name))

export const kebab = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)

export function addFlags(command: Command, flags: [string, Flag][]): Command {
  for (const [name, [value, help, read]] of flags) command.option(`--${kebab(name)} ${value}`, help, read)
  return command
}

/** The flags of those `options` that are in the table. */
export const flagsFor = (options: readonly string[]): [string, Flag][] =>
  options.flatMap((option) => Object.entries(FLAGS).filter(([name]) => name === option))

/** The flags of a measuring command. The most used come first in its help. */
export const measuringFlags = (own: Name[]) => flagsFor([...TARGET_FLAGS.slice(0, 4), ...own, ...TARGET_FLAGS.slice(4)])

/** Rejects a repeated flag. By default, Commander silently keeps the last value. */
export const once =
  (flag: string) =>
  (value: string, earlier?: string): string =>
    earlier === undefined ? value : fail(`${flag} is given twice, and takes one option. Run the command once for each.`)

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

export function readSide(assignments: string[], flag: string, extra = ['snapshot']): JsonObject {
  const side: JsonObject = {}
  for (const [name, value, read] of assignments.map((text) => assignment(text, flag, extra))) {
    if (name in side) fail(`${flag} sets ${quote(name)} twice. Leave one out.`)
    side[name] = read(value)
  }
  return side
}

/**
 * Parses each `NAME:option=value`. A comma starts another option only before `option=`, so a value can contain commas.
 * A name can be repeated, and a name alone is a variant with the shared options.
 */
export function readVariants(flags: string[]): Record<string, JsonObject> {
  const nextOption = new RegExp(`,(?=(?:${NAMES.flatMap((name) => [name, kebab(name)]).join('|')})=)`)
  const variants = new Map<string, string[]>()
  for (const flag of flags) {
    const [, name, options] = /^([^=]+?)(?::([\w-]+=.*))?$/s.exec(flag) ?? []
    if (!name) fail('--variant takes NAME:option=value, such as --variant small:model=qwen2.5:3b.')
    variants.set(name, [...(variants.get(name) ?? []), ...(options?.split(nextOption) ?? [])])
  }
  return Object.fromEntries([...variants].map(([name, own]) => [name, readSide(own, `--variant ${plain(name)}`, [])]))
}

/** Parses `option=a,b,c`. Values that contain commas can be given as a JSON list. */
export function readVary(text: string): JsonObject {
  const [name, values, read] = assignment(text, '--vary')
  return { [name]: values.startsWith('[') ? json(values) : values.split(',').map((value) => read(value.trim())) }
}

function budgetPart(text: string): JsonObject {
  if (/^\s*[{@]/.test(text)) return asObject(json(text.trim()))
  const [, metric, stat, sign, limit] = /^\s*(\w+)(?:\.(\w+))?\s*([<>])=\s*(\S.*?)\s*$/.exec(text) ?? []
  if (!metric || !limit || (!stat && metric !== 'errorRate')) {
    return fail(
      `--budget: cannot read ${quote(text)}. Write metric.stat<=limit or metric.stat>=limit, in quotes: 'tokPerSec.median>=40'.`,
    )
  }
  const range = { [sign === '<' ? 'max' : 'min']: number(limit) }
  return { [metric]: stat ? { [stat]: range } : range }
}

/** Parses and validates every --budget flag, before anything is measured. */
export function readBudgetFlags(flags: string[] | undefined): { budget: JsonObject[] | undefined; limits: Limit[] } {
  const budget = flags?.map(budgetPart)
  return { budget, limits: budget?.flatMap((part) => readBudget(part, '--budget')) ?? [] }
}
