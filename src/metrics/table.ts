export type Unit = 'ms' | 'tok/s' | 'tokens' | 'usd' | 'J' | 'J/token'

interface Metric {
  label: string
  /** What the label stands for, where a newcomer would not know. */
  meaning?: string
  unit: Unit
  /** What a call needs in order to have this metric: the remedy when a budget finds none. */
  needs: string
}

const STREAM = 'a streamed answer with some output'
const PHASES = 'a server that times its phases (Ollama, llama.cpp, bankML)'
const COUNTS = 'a server that sends token counts'

/** Every metric. The statistics, matchers, reports and file readers all read this table. */
const TABLE = {
  tokPerSec: {
    label: 'tok/s',
    meaning: 'tokens generated per second',
    unit: 'tok/s',
    needs: 'at least two tokens, counted by the server, and either its own timing or an unbuffered stream',
  },
  serverTokPerSec: { label: 'server tok/s', unit: 'tok/s', needs: `at least two tokens from ${PHASES}` },
  clientTokPerSec: { label: 'client tok/s', unit: 'tok/s', needs: 'token counts and an unbuffered stream' },
  promptTokPerSec: {
    label: 'prompt tok/s',
    unit: 'tok/s',
    needs: `${PHASES}, and promptCache: 'miss' unless it counts its cache hits`,
  },
  ttftMs: { label: 'TTFT', meaning: 'the time to the first token', unit: 'ms', needs: STREAM },
  clientTtftMs: { label: 'client TTFT', unit: 'ms', needs: STREAM },
  serverTtftMs: { label: 'server TTFT', unit: 'ms', needs: PHASES },
  overheadMs: { label: 'overhead', unit: 'ms', needs: `${STREAM}, from ${PHASES}` },
  firstAnswerMs: { label: 'first answer', unit: 'ms', needs: 'output beyond the reasoning, so perhaps more maxTokens' },
  itlMs: {
    label: 'ITL',
    meaning: 'the gap between two chunks of the answer',
    unit: 'ms',
    needs: 'an unbuffered stream of at least two chunks',
  },
  latencyMs: {
    label: 'latency',
    meaning: 'the time to the last token',
    unit: 'ms',
    needs: 'an answer with some output, timed to its end by the client',
  },
  wallMs: {
    label: 'wall',
    meaning: 'the time to the end of the answer',
    unit: 'ms',
    needs: 'a call timed to its end by the client',
  },
  loadMs: { label: 'load', unit: 'ms', needs: 'a server that times the load (Ollama, bankML)' },
  promptEvalMs: { label: 'prompt evaluation', unit: 'ms', needs: PHASES },
  evalMs: { label: 'generation', unit: 'ms', needs: PHASES },
  serverTotalMs: { label: 'server total', unit: 'ms', needs: 'a server that times the whole call (Ollama, bankML)' },
  promptTokens: { label: 'prompt tokens', unit: 'tokens', needs: COUNTS },
  cachedTokens: { label: 'cached tokens', unit: 'tokens', needs: 'a server that counts its cache hits' },
  outputTokens: { label: 'output tokens', unit: 'tokens', needs: COUNTS },
  reasoningTokens: { label: 'reasoning tokens', unit: 'tokens', needs: 'a server that counts reasoning apart' },
  costUsd: {
    label: 'cost',
    unit: 'usd',
    needs: 'token counts and the `price` option, or a server that states the cost',
  },
  energyJ: {
    label: 'energy',
    unit: 'J',
    needs: 'bankML, or a single stream to a loopback server and a readable RAPL counter',
  },
  joulesPerToken: {
    label: 'energy per token',
    unit: 'J/token',
    needs: 'token counts, and bankML or a single stream to a loopback server with a readable RAPL counter',
  },
} satisfies Record<string, Metric>

export type MetricName = keyof typeof TABLE

export const METRICS: Record<MetricName, Metric> = TABLE

/** A metric with one value for each call. `itlMs` has many: they are the sample's `gapsMs`. */
export type CallMetric = Exclude<MetricName, 'itlMs'>

export const METRIC_NAMES = Object.keys(METRICS) as MetricName[]

export const isMetric = (name: string): name is MetricName => Object.hasOwn(METRICS, name)

export const CALL_METRICS = METRIC_NAMES.filter((name) => name !== 'itlMs')

/** Rates are the only metrics for which more is better. */
export const isRate = (metric: MetricName): boolean => METRICS[metric].unit === 'tok/s'

export const byMetric = <M extends MetricName, T>(metrics: readonly M[], make: (metric: M) => T): Record<M, T> =>
  Object.fromEntries(metrics.map((metric) => [metric, make(metric)])) as Record<M, T>

/** What one call measured. Whatever was not measured is `null`. */
export interface Metrics extends Record<CallMetric, number | null> {
  /** The times between consecutive chunks of output. */
  gapsMs: number[]
  /** The server's own word, or `'abandoned'` when an observed app hung up. */
  finishReason: string | null
  /** The token cap ended the answer. */
  cut: boolean
}

export function valuesOf(sample: Metrics, metric: MetricName): number[] {
  if (metric === 'itlMs') return sample.gapsMs
  const value = sample[metric] ?? null
  return value === null ? [] : [value]
}
