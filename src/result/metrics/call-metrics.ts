import {
  clientTtft,
  energyPerToken,
  gapsWithSilence,
  latency,
  overhead,
  promptRate,
  serverRate,
  serverTtft,
  streamRate,
  type TimedFacts,
  timedOutputs,
} from './call-facts.ts'
import { computeCost } from './cost.ts'
import { COST, LONG_WAIT, type Metric, RATE, SLOW_WORK, TIME, TOKENS, WORK } from './metric.ts'
import { rate } from './rate.ts'
import { fastestRate, type Unfinished, waitForOutput } from './unfinished.ts'

/**
 * How the calls of one run make the run's value: they add up; it is the answer's own; it is the time in which any was
 * in flight; or it is total over total, of the prompt's tokens or of the output's.
 */
type Combination = 'sum' | 'answer' | 'in-flight' | 'prompt-rate' | 'per-output-token'

export interface CallRow extends Metric {
  combine: Combination
  /** The run's own metric that takes the place of that, since calls that overlap have no share of their own. */
  ofRun?: 'runServerCpuMs'
  /** A list, for the metric that has many values for each call. */
  formula(call: TimedFacts): number | null | number[]
  /** The best value that a call which did not finish can have had, where that is known and is in no sample. */
  atBest?(call: Unfinished): number | null
}

const STREAM = 'a streamed answer with some output'
const PHASES = 'a server that times its phases (Ollama, llama.cpp, bankML)'
const COUNTS = 'a server that sends token counts'

const perToken = (tokPerSec: number | null) => (tokPerSec ? 1000 / tokPerSec : null)

const OUTPUT_RATE = { ...RATE, combine: 'answer', atBest: fastestRate, needsStream: true } as const
const TO_FIRST_TOKEN = {
  ...TIME,
  combine: 'answer',
  causes: [...LONG_WAIT, 'buffered-stream'],
  madeOf: ['first-output'],
  beforeFirstToken: true,
} as const
const SPAN = {
  ...TIME,
  combine: 'in-flight',
  madeOf: ['durations', 'order'],
  atBest: ({ afterMs }: Unfinished) => afterMs,
} as const
const PHASE = { ...TIME, combine: 'sum', causes: SLOW_WORK, serverAccount: true, needs: PHASES } as const
const COUNT = { ...TOKENS, combine: 'sum', needs: COUNTS } as const
const ENERGY = { better: 'lower', nature: 'energy', causes: SLOW_WORK } as const

/** The metrics of a call. A new one is a row here: samples, statistics, matchers, reports and file readers follow. */
export const CALL_ROWS = {
  tokPerSec: {
    ...OUTPUT_RATE,
    label: 'tok/s',
    meaning: 'tokens generated per second',
    needs: 'at least two tokens, counted by the server, and either its own timing or an unbuffered stream',
    formula: (call) => serverRate(call) ?? streamRate(call),
  },
  serverTokPerSec: {
    ...OUTPUT_RATE,
    label: 'server tok/s',
    needs: `at least two tokens from ${PHASES}`,
    serverAccount: true,
    formula: serverRate,
  },
  clientTokPerSec: {
    ...OUTPUT_RATE,
    label: 'client tok/s',
    needs: 'token counts and an unbuffered stream',
    formula: streamRate,
  },
  promptTokPerSec: {
    ...RATE,
    label: 'prompt tok/s',
    needs: `${PHASES}, and promptCache: 'miss' unless it counts its cache hits`,
    combine: 'prompt-rate',
    beforeFirstToken: true,
    formula: promptRate,
  },
  ttftMs: {
    ...TO_FIRST_TOKEN,
    label: 'TTFT',
    meaning: 'the time to the first token',
    needs: STREAM,
    formula: (call) => clientTtft(call) ?? serverTtft(call),
    atBest: waitForOutput,
  },
  clientTtftMs: { ...TO_FIRST_TOKEN, label: 'client TTFT', needs: STREAM, formula: clientTtft, atBest: waitForOutput },
  serverTtftMs: {
    ...TO_FIRST_TOKEN,
    label: 'server TTFT',
    needs: PHASES,
    causes: [...SLOW_WORK, 'reloaded'],
    serverAccount: true,
    formula: serverTtft,
  },
  overheadMs: {
    ...TO_FIRST_TOKEN,
    label: 'overhead',
    causes: ['two-regimes', 'queued', 'client-busy', 'buffered-stream', 'few-samples'],
    needs: `${STREAM}, from ${PHASES}`,
    signed: true,
    formula: overhead,
  },
  firstAnswerMs: {
    ...TIME,
    label: 'first answer',
    needs: 'output beyond the reasoning, so perhaps more maxTokens',
    combine: 'answer',
    causes: TO_FIRST_TOKEN.causes,
    formula: (call) => timedOutputs(call).find(({ reasoning }) => !reasoning)?.atMs ?? null,
    atBest: waitForOutput,
  },
  itlMs: {
    ...TIME,
    combine: 'answer',
    causes: [...SLOW_WORK, 'client-busy'],
    label: 'ITL',
    needsStream: true,
    meaning: 'the gap between two chunks of the answer',
    needs: 'an unbuffered stream of at least two chunks',
    formula: gapsWithSilence,
    atBest: ({ failed, longestGapMs }) => (failed ? longestGapMs : null),
  },
  latencyMs: {
    ...SPAN,
    label: 'latency',
    meaning: 'the time to the last token',
    needs: 'an answer with some output, timed to its end by the client',
    formula: latency,
  },
  wallMs: {
    ...SPAN,
    label: 'wall',
    meaning: 'the time to the end of the answer',
    needs: 'a call timed to its end by the client',
    formula: ({ answer, clock }) => (clock && answer.done ? clock.wallMs : null),
  },
  loadMs: {
    ...PHASE,
    label: 'load',
    causes: ['reloaded', 'mixed-calls', 'few-samples'],
    needs: 'a server that times the load (Ollama, bankML)',
    formula: ({ answer }) => answer.loadMs,
  },
  promptEvalMs: {
    ...PHASE,
    label: 'prompt evaluation',
    beforeFirstToken: true,
    formula: ({ answer }) => answer.promptEvalMs,
  },
  evalMs: { ...PHASE, label: 'generation', formula: ({ answer }) => answer.evalMs },
  serverTotalMs: {
    ...PHASE,
    label: 'server total',
    causes: [...SLOW_WORK, 'reloaded', 'queued'],
    needs: 'a server that times the whole call (Ollama, bankML)',
    formula: ({ answer }) => answer.serverTotalMs,
  },
  promptTokens: {
    ...COUNT,
    label: 'prompt tokens',
    madeOf: ['promptTokens'],
    exact: true,
    beforeFirstToken: true,
    formula: ({ answer }) => answer.promptTokens,
  },
  cachedTokens: {
    ...COUNT,
    label: 'cached tokens',
    needs: 'a server that counts its cache hits',
    better: 'higher',
    formula: ({ answer }) => answer.cachedTokens,
  },
  outputTokens: {
    ...COUNT,
    label: 'output tokens',
    madeOf: ['outputTokens'],
    formula: ({ answer }) => answer.outputTokens,
  },
  reasoningTokens: {
    ...COUNT,
    label: 'reasoning tokens',
    needs: 'a server that counts reasoning apart',
    formula: ({ answer }) => answer.reasoningTokens,
  },
  costUsd: {
    ...COST,
    label: 'cost',
    needs:
      'token counts and the `price` option (with `cacheWrite1h` for such a write), or a server that states the cost',
    combine: 'sum',
    formula: ({ answer, price }) => computeCost(answer, price),
  },
  energyJ: {
    ...ENERGY,
    label: 'energy',
    unit: 'J',
    needs: 'bankML, or a single stream to a loopback server whose process can be found, and a readable RAPL counter',
    combine: 'sum',
    formula: ({ readings }) => readings.energyJ ?? null,
  },
  joulesPerToken: {
    ...ENERGY,
    label: 'energy per token',
    unit: 'J/token',
    needs:
      'token counts, and bankML or a single stream to a loopback server whose process can be found, with a readable RAPL counter',
    combine: 'per-output-token',
    formula: energyPerToken,
  },
  serverCpuMs: {
    ...WORK,
    label: 'server CPU',
    meaning: "the CPU time that the server's processes spent on a call",
    needs: `${WORK.needs}, with no other call in flight`,
    combine: 'sum',
    ofRun: 'runServerCpuMs',
    formula: ({ readings }) => readings.serverCpuMs ?? null,
  },
  inputTokPerSec: {
    ...RATE,
    label: 'input tok/s',
    needs: `embeddings or rerank, from ${COUNTS}`,
    combine: 'prompt-rate',
    formula: (call) => (call.answer.items === null ? null : rate(call.answer.promptTokens, latency(call))),
  },
  tpotMs: {
    ...TIME,
    label: 'TPOT',
    meaning: 'the time for each output token after the first',
    needs: 'token counts and an unbuffered stream',
    combine: 'answer',
    needsStream: true,
    perToken: true,
    formula: (call) => perToken(streamRate(call)),
    atBest: (call) => perToken(fastestRate(call)),
  },
  totalTokPerSec: {
    ...RATE,
    label: 'total tok/s',
    meaning: 'tokens generated per second over all the streams of a batch',
    needs: 'token counts, in a comparison with `concurrency`. For one result, budget totals: { tokPerSec }',
    combine: 'answer',
    // A result fills it in, once it has the call's whole batch.
    formula: () => null,
  },
} satisfies Record<string, CallRow>
