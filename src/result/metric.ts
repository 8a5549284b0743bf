export type Unit = 'ms' | 'tok/s' | 'tokens' | 'usd' | 'J' | 'J/token'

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
  /** The statistic that a baseline keeps. @default 'median' */
  typical?: 'mean'
  /** An amount that is fixed by the request, and so does not vary with the answer. */
  exact?: boolean
  /** It can be negative, so two values have no ratio. */
  signed?: boolean
  /** Nothing after the first token can change it. */
  beforeFirstToken?: boolean
  /** It is part of the server's own account of a call. */
  serverAccount?: boolean
}

export const TIME = { unit: 'ms', better: 'lower', nature: 'speed' } as const
export const RATE = { unit: 'tok/s', better: 'higher', nature: 'speed' } as const
export const TOKENS = { unit: 'tokens', better: 'lower', nature: 'amount' } as const
export const COST = { unit: 'usd', better: 'lower', nature: 'amount', typical: 'mean' } as const
