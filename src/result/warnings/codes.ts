export const WARNING_CODES = [
  'failed-warm-up',
  'app-cached',
  'saturated',
  'two-regimes',
  'reloaded',
  'not-cold',
  'queued',
  'client-busy',
  'partial-offload',
  'context-limited',
  'prompt-cached',
  'buffered-stream',
  'unstreamed-tokens',
  'no-token-counts',
  'short-output',
  'unseen-calls',
  'late-calls',
  'outside-fit',
  'no-server-cpu',
  'unsteady-cpu',
  'shards-apart',
  'mixed-calls',
  'few-samples',
] as const

export type WarningCode = (typeof WARNING_CODES)[number]

/** Says that a number is wrong or missing. `toHaveNoWarnings()` fails on any. */
export interface Warning {
  /** A stable identifier, for use in tests. */
  code: WarningCode
  /** What happened, and what to do about it. */
  message: string
}

export const NOTICE_CODES = [
  'app-time',
  'unread-stream',
  'unawaited-calls',
  'idle-runs',
  'outside-calls',
  'unused-option',
  'left-out',
  'unrecorded-calls',
  'stand-in-text',
  'needs-text',
  'edited-calls',
  'work-only',
  'try-server-cpu',
  'not-raced',
  'other-model',
  'short-load',
  'off-length',
  'skipped-rows',
  'unused-rows',
  'repeated-rows',
  'unpaired',
  'hidden-cache-loss',
  'mixed-addresses',
  'busy-machine',
] as const

export type NoticeCode = (typeof NOTICE_CODES)[number]

/** Advice. The numbers are right, but may not be the ones that were meant. */
export interface Notice {
  /** A stable identifier, for use in tests. */
  code: NoticeCode
  /** What happened, and what to do about it. */
  message: string
}
