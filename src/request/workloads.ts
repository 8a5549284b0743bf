// The public ways to describe a workload. Each returns plain data; no file is read until a measurement starts.

import * as v from 'valibot'
import { type DATASET_FORMATS, datasetSchema } from '../datasets/dataset.ts'
import { SELECTION } from '../datasets/selection.ts'
import { TRACE_FORMATS } from '../datasets/trace-formats.ts'
import type { Message } from '../protocol/dialect.ts'
import { isJson, isObject, type JsonObject } from '../support/json.ts'
import { type Time, time } from '../support/quantities.ts'
import { amount, choice, matching, positive, strict, text, validate, wholeNumber } from '../support/validate.ts'
import type { Row } from '../workload/row.ts'
import { meanOf, type SyntheticOptions } from '../workload/synthetic.ts'

/** One call of a workload. Give either `prompt` or `messages`. */
export interface WorkloadRow extends Pick<Row, 'prompt' | 'system' | 'maxTokens' | 'tag'> {
  /** A whole conversation to send in this call, instead of `prompt`. */
  messages?: readonly (Message | (Message & JsonObject))[]
  /** When to send this call, measured from the start. Give it for all rows or for none. */
  atMs?: Time
  /** Rows with the same value form a conversation: each waits for the previous answer, and is sent with the history. */
  session?: string | number
}

export interface DatasetOptions {
  /** The file's format. @default detected from its content */
  format?: (typeof DATASET_FORMATS)[number]
  /** The column or field that has the prompt. @default detected from the names */
  column?: string
  /** The maximum number of rows to use. @default all */
  limit?: number
  /** Shuffle the whole file with this seed, before `limit` applies. @default no shuffling */
  seed?: number
}

export interface TraceOptions {
  /** The trace's format. @default detected from its content */
  format?: (typeof TRACE_FORMATS)[number]
  /** The maximum number of rows to use. @default all */
  limit?: number
  /** Use this seed to choose where in the file the `limit` rows start. @default the start of the file */
  seed?: number
  /** How much faster to send the calls: 2 sends them in half the time. @default 1 */
  speed?: number
  /** Shorten longer prompts to this many tokens. @default no limit */
  maxInputTokens?: number
}

/** A value for the `workload` option, as `dataset()`, `trace()` and `synthetic()` return it. */
export type WorkloadSource =
  | ({ kind: 'dataset'; path: string } & DatasetOptions)
  | ({ kind: 'trace'; path: string } & TraceOptions)
  | ({ kind: 'synthetic' } & SyntheticOptions)

export const messagesOption = matching<readonly Message[]>(
  'a non-empty list of { role, content } objects',
  (value) =>
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((turn) => isObject(turn) && v.is(text, turn.role ?? turn.type)) &&
    isJson(value),
)

const MAX_TOKENS = 10_000_000

const tokens = wholeNumber(1, MAX_TOKENS)

const distribution = v.pipe(
  strict({ mean: tokens, stdev: v.optional(amount), min: v.optional(tokens), max: v.optional(tokens) }),
  v.check(({ mean, min = 1, max = Infinity }) => min <= mean && mean <= max, 'must have its mean between min and max.'),
)
const length = v.lazy((value) => (isObject(value) ? distribution : tokens))

const OPTIONS = {
  dataset: datasetSchema,
  trace: strict({
    ...SELECTION,
    format: v.optional(choice(TRACE_FORMATS)),
    speed: v.optional(positive),
    maxInputTokens: v.optional(tokens),
  }),
  synthetic: v.pipe(
    strict({
      inputTokens: length,
      outputTokens: v.optional(length),
      sharedPrefixTokens: v.optional(wholeNumber(0, MAX_TOKENS)),
      turns: v.optional(wholeNumber(1, 1000)),
      seed: SELECTION.seed,
    }),
    v.check(
      ({ inputTokens, sharedPrefixTokens = 0 }) => sharedPrefixTokens < meanOf(inputTokens),
      'must have fewer "sharedPrefixTokens" than "inputTokens", of which they are a part.',
    ),
  ),
}

const checkPath = (path: unknown, caller: string) => validate(strict({ path: text }), { path }, caller)

/**
 * A workload of the prompts in a file: ShareGPT, an OpenAI batch, chat messages, JSON, JSON Lines, CSV or text.
 * @example
 * await benchmark({ model: 'llama3.2', workload: dataset('prompts.jsonl', { limit: 100 }) })
 */
export const dataset = (path: string, options: DatasetOptions = {}): WorkloadSource => ({
  kind: 'dataset',
  ...checkPath(path, 'dataset()'),
  ...validate(OPTIONS.dataset, options, 'dataset()'),
})

/**
 * A workload with the lengths and arrival times of a Mooncake, Bailian, BurstGPT or Azure trace, and generated text.
 * @example
 * await benchmark({ model: 'llama3.2', workload: trace('azure.csv', { limit: 200, speed: 2 }) })
 */
export const trace = (path: string, options: TraceOptions = {}): WorkloadSource => ({
  kind: 'trace',
  ...checkPath(path, 'trace()'),
  ...validate(OPTIONS.trace, options, 'trace()'),
})

/**
 * A workload of generated prompts with given lengths, calibrated against the server's own token counts.
 * @example
 * await benchmark({ model: 'llama3.2', workload: synthetic({ inputTokens: 1000, outputTokens: 100 }) })
 */
export const synthetic = (options: SyntheticOptions): WorkloadSource => ({
  kind: 'synthetic',
  ...validate(OPTIONS.synthetic, options, 'synthetic()'),
})

const row = v.pipe(
  strict({
    prompt: v.optional(text),
    messages: v.optional(messagesOption),
    system: v.optional(v.string('must be a string')),
    maxTokens: v.optional(wholeNumber(1)),
    atMs: v.optional(time),
    session: v.optional(v.pipe(v.union([text, v.number()], 'must be a string or a number'), v.transform(String))),
    tag: v.optional(text),
  }),
  v.check(({ prompt, messages }) => !prompt !== !messages, 'must have either "prompt" or "messages".'),
)

const source = matching<WorkloadSource>(
  'a list of rows, or what dataset(), trace() or synthetic() gives',
  (value) => isObject(value) && Object.hasOwn(OPTIONS, String(value.kind)),
)

export const workloadOption = v.lazy((value) =>
  Array.isArray(value) ? v.pipe(v.array(row), v.nonEmpty('has no rows.')) : source,
)
