import { coveredMs, type Span } from '../../stats/spans.ts'
import { sum } from '../../stats/summary.ts'
import { roundMs } from '../../support/round-ms.ts'
import { longestChain, type TimelineCall } from '../timeline.ts'
import { COST, type Metric, type StepAmount, TIME, TOKENS, WORK } from './metric.ts'

interface RunFacts {
  /** `null` if some calls could not be measured, so that no total is known. */
  calls: readonly TimelineCall[] | null
  /** `null` if the run was not timed to its end. */
  endMs: number | null
  firstByteMs: number | null
  serverCpuMs: number | null
}

interface RunRow extends Metric {
  formula(run: RunFacts): number | null
}

function appTime({ calls, endMs }: RunFacts): number | null {
  if (!calls || endMs === null) return null
  const within = calls.map((call): Span => [Math.min(call.startMs, endMs), Math.min(call.endMs, endMs)])
  return roundMs(endMs - coveredMs(within))
}

/** `null` if any call lacks the value, since a partial sum would be mistaken for the total. */
const total =
  (part: Exclude<StepAmount, 'calls'>) =>
  ({ calls }: RunFacts) =>
    calls?.every((call) => call[part] !== null) ? sum(calls.map((call) => call[part] ?? 0)) : null

const TIMED =
  'a function that returns a value or a Response, or `consume: true` for another stream; and no fake at a speed other than 1'
const ALL_SEEN = 'every one of its model calls to be seen'
const COUNTED = 'token counts from every one of its model calls'

const RUN_TIME = {
  ...TIME,
  needs: TIMED,
  causes: ['app-time', 'reloaded', 'queued', 'partial-offload', 'few-samples'],
} as const
const CALLS = { unit: 'calls', better: 'lower', nature: 'amount', needs: ALL_SEEN, causes: [] } as const
const RUN_TOKENS = { ...TOKENS, needs: COUNTED, causes: [] } as const

/** The metrics of one run of an app's function. To add one, add a row. */
export const RUN_ROWS = {
  /** Time from calling the function to the end of the value or stream that it returned. */
  runMs: {
    ...RUN_TIME,
    label: 'run time',
    meaning: "the time from the function's start to the end of what it returned",
    madeOf: ['durations', 'order', 'gaps'],
    formula: ({ endMs }) => endMs,
  },
  /** Time from calling the function to the first returned chunk that can contain the answer. */
  firstByteMs: {
    ...RUN_TIME,
    label: 'first byte',
    meaning: 'the time to the first chunk that can hold the answer',
    needs: `${TIMED}; and a chunk that comes with the answer, or that \`firstByte\` accepts`,
    causes: [...RUN_TIME.causes, 'buffered-stream'],
    madeOf: ['durations', 'order', 'gaps', 'hold'],
    formula: ({ firstByteMs }) => firstByteMs,
  },
  /** The part of `runMs` in which no model call was in flight. */
  appMs: {
    ...RUN_TIME,
    label: 'app time',
    meaning: 'the part of a run in which no model call was in flight',
    causes: ['few-samples'],
    madeOf: ['gaps'],
    formula: appTime,
  },
  /** The number of model calls, retries included. */
  calls: { ...CALLS, label: 'calls per run', madeOf: ['calls'], formula: ({ calls }) => calls?.length ?? null },
  /** The length of the longest chain of sequential calls. */
  serialCalls: {
    ...CALLS,
    label: 'calls in a row',
    meaning: 'the longest chain of calls in which each began after the one before had ended',
    madeOf: ['order'],
    formula: ({ calls }) => calls && longestChain(calls).length,
  },
  /** Prompt tokens over all the run's calls. */
  runPromptTokens: {
    ...RUN_TOKENS,
    label: 'prompt tokens per run',
    madeOf: ['promptTokens'],
    exact: true,
    formula: total('promptTokens'),
  },
  /** Output tokens over all the run's calls. */
  runOutputTokens: {
    ...RUN_TOKENS,
    label: 'output tokens per run',
    madeOf: ['outputTokens'],
    formula: total('outputTokens'),
  },
  /** The cost of all the run's calls, in US dollars. */
  runCostUsd: {
    ...COST,
    label: 'cost per run',
    needs: `${COUNTED}, and a price for each model in \`prices\``,
    causes: [],
    formula: total('costUsd'),
  },
  /** The servers' CPU time while the run's calls were in flight. */
  runServerCpuMs: {
    ...WORK,
    label: 'server CPU per run',
    meaning: "the CPU time that the servers' processes spent while a run's calls were in flight",
    formula: ({ calls, serverCpuMs }) => calls && serverCpuMs,
  },
} satisfies Record<string, RunRow>
