import type { Command } from 'commander'
import { DATASET_FORMATS } from '../datasets/dataset.ts'
import { TRACE_FORMATS } from '../datasets/trace-formats.ts'
import { type DatasetOptions, dataset, synthetic, type TraceOptions, trace } from '../request/workloads.ts'
import { fail } from '../support/errors.ts'
import { isObject, type JsonObject, parseJson, withoutUndefined } from '../support/json.ts'
import type { SyntheticOptions } from '../workload/synthetic.ts'
import { addFlags, asIs, type Flag, kebab, number, once } from './flags.ts'

/** `2000`, or `2000,300` for a mean and a standard deviation. */
function length(value: string): unknown {
  const [mean = '', stdev] = value.split(',', 2)
  return stdev === undefined ? number(mean) : { mean: number(mean), stdev: number(stdev) }
}

/** The workloads' `seed` is `workloadSeed` here, because `--seed` is the model's. */
type WorkloadOption = Exclude<keyof (DatasetOptions & TraceOptions & SyntheticOptions), 'seed'> | 'workloadSeed'

const FLAGS: Record<'dataset' | 'trace' | WorkloadOption, Flag> = {
  dataset: ['<file>', 'ShareGPT, an OpenAI batch, chat messages, JSON, JSON Lines, CSV or text', once('--dataset')],
  trace: ['<file>', 'the lengths and times of a Mooncake, Bailian, BurstGPT or Azure trace', once('--trace')],
  format: ['<name>', `${[...DATASET_FORMATS, ...TRACE_FORMATS].join(', ')} (default: by content)`, asIs],
  column: ['<name>', "the dataset's column with the prompt", asIs],
  limit: ['<n>', 'the most rows to take from the file', number],
  speed: ['<n>', "2 sends a trace's calls in half the time", number],
  maxInputTokens: ['<n>', "cut a trace's prompts to this", number],
  inputTokens: ['<n[,stdev]>', 'generated prompts of this length', length],
  outputTokens: ['<n[,stdev]>', "their answers' length", length],
  sharedPrefixTokens: ['<n>', 'how many of the input tokens all prompts share', number],
  turns: ['<n>', 'calls in each made-up conversation', number],
  workloadSeed: [
    '<n>',
    'shuffles a dataset, picks the rows of a trace for --limit, or varies generated prompts',
    number,
  ],
}

export const addWorkloadFlags = (command: Command): Command =>
  addFlags(command.optionsGroup('Workloads, in place of --prompt:'), Object.entries(FLAGS))

const OPTIONS = {
  dataset: ['format', 'column', 'limit', 'workloadSeed'],
  trace: ['format', 'limit', 'speed', 'maxInputTokens', 'workloadSeed'],
  inputTokens: ['outputTokens', 'sharedPrefixTokens', 'turns', 'workloadSeed'],
}

const KINDS = Object.keys(OPTIONS) as (keyof typeof OPTIONS)[]
const ALL = Object.keys(FLAGS)

/** Replaces the workload flags with the `workload` option that they describe. */
export function withWorkload(flags: JsonObject): JsonObject {
  const [kind, second] = KINDS.filter((name) => name in flags)
  if (second) fail(`Give --${kebab(kind ?? '')} or --${kebab(second)}, not both.`)
  const stray = ALL.find((name) => name in flags && name !== kind && !(kind && OPTIONS[kind].includes(name)))
  if (stray) {
    const owners = KINDS.filter((name) => OPTIONS[name].includes(stray)).map((name) => `--${kebab(name)}`)
    fail(`--${kebab(stray)} goes with ${owners.join(' or ')}.`)
  }
  if (!kind) return flags
  const { workloadSeed, ...own } = Object.fromEntries(OPTIONS[kind].map((name) => [name, flags[name]]))
  const options = withoutUndefined<object>({ ...own, seed: workloadSeed })
  const workload =
    kind === 'inputTokens'
      ? synthetic({ ...options, inputTokens: flags.inputTokens } as SyntheticOptions)
      : { dataset, trace }[kind](String(flags[kind]), options)
  return { ...Object.fromEntries(Object.entries(flags).filter(([name]) => !ALL.includes(name))), workload }
}

/** True if the file given to --prompt looks like a dataset with many prompts. */
export function looksLikeRows(prompt: string, argv: readonly string[]): boolean {
  const path = argv.find(
    (word, i) => word.startsWith('--prompt=@') || (argv[i - 1] === '--prompt' && word.startsWith('@')),
  )
  if (!path) return false
  const [first = '', second] = prompt.split('\n', 2)
  const areLines = second !== undefined && isObject(parseJson(first))
  return areLines || Array.isArray(parseJson(prompt)) || /\.(jsonl|ndjson|csv|tsv)$/i.test(path)
}
