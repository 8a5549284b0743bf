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
 * How the values of a run's calls combine into one: their sum, the answer call's value, the time with any call in
 * flight, or an average weighted by prompt tokens or output tokens.
 */
type Combination = 'sum' | 'answer' | 'in-flight' | 'prompt-rate' | 'per-output-token'

export interface CallRow extends Metric {
  combine: Combination
  /** A run metric to use instead of combining calls, since overlapping calls cannot be measured separately. */
  ofRun?: 'runServerCpuMs'
  /** Returns a list for `itlMs`, which has many values for each call. */
  formula(call: TimedFacts): number | null | number[]
  /** The best value that an unfinished call could have had; `null` if that is unknown, or a sample has it already. */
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

/**
 * The metrics of a call. To add one, add a row: samples, statistics, matchers, reports and file readers all use this
 * table.
 */
export const CALL_ROWS = {
  /** Output tokens per second: by the server's clock if it reports one, or else by the client's. */
  tokPerSec: {
    ...OUTPUT_RATE,
    label: 'tok/s',
    meaning: 'tokens generated per second',
    needs: 'at least two tokens, counted by the server, and either its own timing or an unbuffered stream',
    formula: (call) => serverRate(call) ?? streamRate(call),
  },
  /** Output tokens per second, by the server's own timing. */
  serverTokPerSec: {
    ...OUTPUT_RATE,
    label: 'server tok/s',
    needs: `at least two tokens from ${PHASES}`,
    serverAccount: true,
    formula: serverRate,
  },
  /** Output tokens per second, from the first streamed output to the last. */
  clientTokPerSec: {
    ...OUTPUT_RATE,
    label: 'client tok/s',
    needs: 'token counts and an unbuffered stream',
    formula: streamRate,
  },
  /** Uncached prompt tokens evaluated per second. */
  promptTokPerSec: {
    ...RATE,
    label: 'prompt tok/s',
    needs: `${PHASES}, and promptCache: 'miss' unless it counts its cache hits`,
    combine: 'prompt-rate',
    beforeFirstToken: true,
    formula: promptRate,
  },
  /** Time to first token: by the client's clock if the answer was streamed, or else by the server's. */
  ttftMs: {
    ...TO_FIRST_TOKEN,
    label: 'TTFT',
    meaning: 'the time to the first token',
    needs: STREAM,
    formula: (call) => clientTtft(call) ?? serverTtft(call),
    atBest: waitForOutput,
  },
  /** Time from sending the request to the first streamed output. */
  clientTtftMs: { ...TO_FIRST_TOKEN, label: 'client TTFT', needs: STREAM, formula: clientTtft, atBest: waitForOutput },
  /** The server's load time plus its prompt evaluation time. */
  serverTtftMs: {
    ...TO_FIRST_TOKEN,
    label: 'server TTFT',
    needs: PHASES,
    causes: [...SLOW_WORK, 'reloaded'],
    serverAccount: true,
    formula: serverTtft,
  },
  /** Client TTFT minus server TTFT: queueing and transport. */
  overheadMs: {
    ...TO_FIRST_TOKEN,
    label: 'overhead',
    causes: ['two-regimes', 'queued', 'client-busy', 'buffered-stream', 'few-samples'],
    needs: `${STREAM}, from ${PHASES}`,
    signed: true,
    formula: overhead,
  },
  /** Time to the first output that is not reasoning. */
  firstAnswerMs: {
    ...TIME,
    label: 'first answer',
    needs: 'output beyond the reasoning, so perhaps more maxTokens',
    combine: 'answer',
    causes: TO_FIRST_TOKEN.causes,
    formula: (call) => timedOutputs(call).find(({ reasoning }) => !reasoning)?.atMs ?? null,
    atBest: waitForOutput,
  },
  /** Inter-token latency: the time between consecutive chunks of output. */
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
  /** Time from sending the request to the last output. */
  latencyMs: {
    ...SPAN,
    label: 'latency',
    meaning: 'the time to the last token',
    needs: 'an answer with some output, timed to its end by the client',
    formula: latency,
  },
  /** Time from sending the request to the end of the response. */
  wallMs: {
    ...SPAN,
    label: 'wall',
    meaning: 'the time to the end of the answer',
    needs: 'a call timed to its end by the client',
    formula: ({ answer, clock }) => (clock && answer.done ? clock.wallMs : null),
  },
  /** The time that the server reports for loading the model. */
  loadMs: {
    ...PHASE,
    label: 'load',
    causes: ['reloaded', 'mixed-calls', 'few-samples'],
    needs: 'a server that times the load (Ollama, bankML)',
    formula: ({ answer }) => answer.loadMs,
  },
  /** The time that the server reports for evaluating the prompt. */
  promptEvalMs: {
    ...PHASE,
    label: 'prompt evaluation',
    beforeFirstToken: true,
    formula: ({ answer }) => answer.promptEvalMs,
  },
  /** The time that the server reports for generating the output. */
  evalMs: { ...PHASE, label: 'generation', formula: ({ answer }) => answer.evalMs },
  /** The time that the server reports for the whole call. */
  serverTotalMs: {
    ...PHASE,
    label: 'server total',
    causes: [...SLOW_WORK, 'reloaded', 'queued'],
    needs: 'a server that times the whole call (Ollama, bankML)',
    formula: ({ answer }) => answer.serverTotalMs,
  },
  /** Prompt tokens, cached ones included. */
  promptTokens: {
    ...COUNT,
    label: 'prompt tokens',
    madeOf: ['promptTokens'],
    exact: true,
    beforeFirstToken: true,
    formula: ({ answer }) => answer.promptTokens,
  },
  /** Prompt tokens that came from the server's cache. */
  cachedTokens: {
    ...COUNT,
    label: 'cached tokens',
    needs: 'a server that counts its cache hits',
    better: 'higher',
    formula: ({ answer }) => answer.cachedTokens,
  },
  /** Generated tokens, reasoning included. */
  outputTokens: {
    ...COUNT,
    label: 'output tokens',
    madeOf: ['outputTokens'],
    formula: ({ answer }) => answer.outputTokens,
  },
  /** Generated tokens that were reasoning. */
  reasoningTokens: {
    ...COUNT,
    label: 'reasoning tokens',
    needs: 'a server that counts reasoning apart',
    formula: ({ answer }) => answer.reasoningTokens,
  },
  /** The cost in US dollars, as the server states it or as computed from a price. */
  costUsd: {
    ...COST,
    label: 'cost',
    needs:
      'token counts and the `price` option (with a price for any long cache write or dearer tier, and no search or audio), or a server that states the cost',
    combine: 'sum',
    formula: ({ answer, price }) => computeCost(answer, price),
  },
  /** The energy used during the call, in joules. */
  energyJ: {
    ...ENERGY,
    label: 'energy',
    unit: 'J',
    needs: 'bankML, or a single stream to a loopback server whose process can be found, and a readable RAPL counter',
    combine: 'sum',
    formula: ({ readings }) => readings.energyJ ?? null,
  },
  /** Joules for each output token. */
  joulesPerToken: {
    ...ENERGY,
    label: 'energy per token',
    unit: 'J/token',
    needs:
      'token counts, and bankML or a single stream to a loopback server whose process can be found, with a readable RAPL counter',
    combine: 'per-output-token',
    formula: energyPerToken,
  },
  /** The CPU time that the server's processes spent on the call. */
  serverCpuMs: {
    ...WORK,
    label: 'server CPU',
    meaning: "the CPU time that the server's processes spent on a call",
    needs: `${WORK.needs}, with no other call in flight`,
    combine: 'sum',
    ofRun: 'runServerCpuMs',
    formula: ({ readings }) => readings.serverCpuMs ?? null,
  },
  /** Input tokens per second, for embedding and rerank calls. */
  inputTokPerSec: {
    ...RATE,
    label: 'input tok/s',
    needs: `embeddings or rerank, from ${COUNTS}`,
    combine: 'prompt-rate',
    formula: (call) => (call.answer.items === null ? null : rate(call.answer.promptTokens, latency(call))),
  },
  /** Time per output token, after the first. */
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
  /** Output tokens per second over all the streams of a concurrent batch. */
  totalTokPerSec: {
    ...RATE,
    label: 'total tok/s',
    meaning: 'tokens generated per second over all the streams of a batch',
    needs: 'token counts, in a comparison with `concurrency`. For one result, budget totals: { tokPerSec }',
    combine: 'answer',
    // `buildResult` fills this in, since it needs the whole batch.
    formula: () => null,
  },
} satisfies Record<string, CallRow>
