import type { NoticeCode, WarningCode } from '../warnings/codes.ts'

export type Unit = 'ms' | 'tok/s' | 'tokens' | 'calls' | 'usd' | 'J' | 'J/token'

/** What a metric of an app is made of, and so where a failure looks for the place that is to blame. */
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

/** All that is known of a metric. Nothing is inferred from its name. */
export interface Metric {
  label: string
  /** What the label stands for, where a newcomer would not know. */
  meaning?: string
  /** What it takes to have this metric: the remedy when a budget finds none. */
  needs: string
  unit: Unit
  better: 'higher' | 'lower'
  /** A speed or an energy varies with the machine. An amount follows from what was asked and answered. */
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
  /** A time for one token, in which a few milliseconds are much. */
  perToken?: boolean
  /** It is the server's work, and so blind to a wait. */
  isWork?: boolean
  /** An answer that comes in one burst may lack it. */
  needsStream?: boolean
  /** It is part of the server's own account of a call. */
  serverAccount?: boolean
}

/** What can slow the server's computing; and with that, what can lengthen a wait that the client times. */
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
