// The workloads that a user names. Each is plain data until a measurement opens it.

import * as v from 'valibot'
import { DATASET_FORMATS, TRACE_FORMATS } from '../datasets/index.ts'
import type { Message } from '../protocol/dialect.ts'
import { isJson, isObject, type JsonObject } from '../support/json.ts'
import { type Time, time } from '../support/quantities.ts'
import {
  amount,
  choice,
  matching,
  numberWhere,
  positive,
  strict,
  text,
  validate,
  wholeNumber,
} from '../support/validate.ts'
import { meanOf, type SyntheticOptions } from '../workload/synthetic.ts'

/** One call of a workload. It has `prompt` or `messages`. */
export interface WorkloadRow {
  prompt?: string
  messages?: readonly (Message | (Message & JsonObject))[]
  system?: string
  maxTokens?: number
  /** When to send it, after the start. */
  atMs?: Time
  /** Rows that share this are a conversation: each waits for the one before, and carries the answers so far. */
  session?: string | number
  /** A label for its samples, which `select` takes. */
  tag?: string
}

export interface DatasetOptions {
  /** @default told from the content */
  format?: (typeof DATASET_FORMATS)[number]
  /** The column or field with the prompt, where several could be. */
  column?: string
  /** The most rows to take. @default all */
  limit?: number
  /** Shuffles the whole file before `limit` applies. @default the file's order */
  seed?: number
}

export interface TraceOptions {
  /** @default told from the content */
  format?: (typeof TRACE_FORMATS)[number]
  /** The most rows to take. @default all */
  limit?: number
  /** Chooses where in the file those rows begin. @default at its start */
  seed?: number
  /** 2 sends the calls in half the time. @default 1 */
  speed?: number
  /** Longer prompts are cut to this. */
  maxInputTokens?: number
}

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

const MOST_TOKENS = 10_000_000

const seed = v.optional(numberWhere('a whole number', Number.isSafeInteger))
const tokens = wholeNumber(1, MOST_TOKENS)
const ofFile = { limit: v.optional(wholeNumber(1)), seed }

const distribution = v.pipe(
  strict({ mean: tokens, stdev: v.optional(amount), min: v.optional(tokens), max: v.optional(tokens) }),
  v.check(({ mean, min = 1, max = Infinity }) => min <= mean && mean <= max, 'must have its mean between min and max.'),
)
const length = v.lazy((value) => (isObject(value) ? distribution : tokens))

const OPTIONS = {
  dataset: strict({ ...ofFile, format: v.optional(choice(DATASET_FORMATS)), column: v.optional(text) }),
  trace: strict({
    ...ofFile,
    format: v.optional(choice(TRACE_FORMATS)),
    speed: v.optional(positive),
    maxInputTokens: v.optional(tokens),
  }),
  synthetic: v.pipe(
    strict({
      inputTokens: length,
      outputTokens: v.optional(length),
      sharedPrefixTokens: v.optional(wholeNumber(0, MOST_TOKENS)),
      turns: v.optional(wholeNumber(1, 1000)),
      seed,
    }),
    v.check(
      ({ inputTokens, sharedPrefixTokens = 0 }) => sharedPrefixTokens < meanOf(inputTokens),
      'must have fewer "sharedPrefixTokens" than "inputTokens", of which they are a part.',
    ),
  ),
}

const checkPath = (path: unknown, caller: string) => validate(strict({ path: text }), { path }, caller)

/** The prompts or chats in a file: ShareGPT, an OpenAI batch, chat messages, JSON, JSON Lines, CSV or text. */
export const dataset = (path: string, options: DatasetOptions = {}): WorkloadSource => ({
  kind: 'dataset',
  ...checkPath(path, 'dataset()'),
  ...validate(OPTIONS.dataset, options, 'dataset()'),
})

/** The lengths and times in a Mooncake, Bailian, BurstGPT or Azure trace, with made-up text. */
export const trace = (path: string, options: TraceOptions = {}): WorkloadSource => ({
  kind: 'trace',
  ...checkPath(path, 'trace()'),
  ...validate(OPTIONS.trace, options, 'trace()'),
})

/** Made-up prompts of given lengths, which are calibrated on the server's own token counts. */
export const synthetic = (options: SyntheticOptions): WorkloadSource => ({
  kind: 'synthetic',
  ...validate(OPTIONS.synthetic, options, 'synthetic()'),
})

const row = v.pipe(
  strict(
    v.partial(
      v.object({
        prompt: text,
        messages: messagesOption,
        system: v.string('must be a string'),
        maxTokens: wholeNumber(1),
        atMs: time,
        session: v.pipe(v.union([text, v.number()], 'must be a string or a number'), v.transform(String)),
        tag: text,
      }),
    ).entries,
  ),
  v.check(({ prompt, messages }) => !prompt !== !messages, 'must have either "prompt" or "messages".'),
)

const source = matching<WorkloadSource>(
  'a list of rows, or what dataset(), trace() or synthetic() gives',
  (value) => isObject(value) && Object.hasOwn(OPTIONS, String(value.kind)),
)

export const workloadOption = v.lazy((value) =>
  Array.isArray(value) ? v.pipe(v.array(row), v.nonEmpty('has no rows.')) : source,
)
