import type { NoticeCode, WarningCode } from '../warnings/codes.ts'

export type Unit = 'ms' | 'tok/s' | 'tokens' | 'calls' | 'usd' | 'J' | 'J/token'

/** What contributes to an app's metric. A failure message looks at these to find the cause. */
export type Ingredient =
  /** How long the steps take, and how long to their first output. */
  | 'durations'
  | 'first-output'
  /** Which steps wait for which. */
  | 'order'
  /** The app's own time between the calls, and between the answer's first output and the run's first byte. */
  | 'gaps'
  | 'hold'
  | StepAmount

export type StepAmount = 'calls' | 'promptTokens' | 'outputTokens' | 'costUsd'

/** The definition of a metric. No code infers anything from a metric's name. */
export interface Metric {
  label: string
  /** What the label stands for, where a newcomer would not know. */
  meaning?: string
  /** What is required to measure it. A budget shows this when the metric is missing. */
  needs: string
  unit: Unit
  better: 'higher' | 'lower'
  /** Speed and energy depend on the machine. An amount depends only on the request and the answer. */
  nature: 'speed' | 'energy' | 'amount'
  /** The warnings and notices that can explain a bad value. */
  causes: readonly (WarningCode | NoticeCode)[]
  madeOf?: readonly Ingredient[]
  /** The statistic that a baseline keeps. @default 'median' */
  typical?: 'mean'
  /** An amount that is fixed by the request, and so does not vary with the answer. */
  exact?: boolean
  /** It can be negative, so two values have no ratio. */
  signed?: boolean
  /** Nothing after the first token can change it. */
  beforeFirstToken?: boolean
  /** A per-token time, so the minimum tolerance of 5 ms does not apply. */
  perToken?: boolean
  /** It is CPU time, which does not include waiting. */
  isWork?: boolean
  /** An answer that comes in one burst may lack it. */
  needsStream?: boolean
  /** The server reports it. */
  serverAccount?: boolean
}

/** The warnings that can explain slow computation on the server. `LONG_WAIT` adds those for client-side times. */
export const SLOW_WORK = ['two-regimes', 'partial-offload', 'mixed-calls', 'few-samples'] as const
export const LONG_WAIT = [...SLOW_WORK, 'saturated', 'reloaded', 'queued', 'client-busy'] as const

export const TIME = { unit: 'ms', better: 'lower', nature: 'speed', causes: LONG_WAIT } as const
export const WORK = {
  ...TIME,
  isWork: true,
  causes: ['no-server-cpu', 'unsteady-cpu', 'reloaded', 'few-samples'],
  needs: '`serverCpu: true`, and a server on this Linux machine whose process can be found',
} as const
export const RATE = {
  unit: 'tok/s',
  better: 'higher',
  nature: 'speed',
  causes: [...SLOW_WORK, 'context-limited'],
} as const
export const TOKENS = { unit: 'tokens', better: 'lower', nature: 'amount', causes: ['mixed-calls'] } as const
export const COST = { ...TOKENS, unit: 'usd', typical: 'mean', madeOf: ['costUsd'] } as const
