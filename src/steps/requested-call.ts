import type { CallKind, Dialect } from '../protocol/dialect.ts'
import type { PromptParts } from '../protocol/prompt/prompt-text.ts'
import type { InputSummary } from '../result/call-summary.ts'
import type { JsonObject } from '../support/json.ts'
import type { CallOrder } from './step-order.ts'

/** What one call of a run requests. */
export interface RequestedCall extends CallOrder {
  kind: CallKind
  model: string | null
  maxTokens: number | null
  streamed: boolean
  parts: PromptParts
  request: { dialect: Dialect; body: JsonObject; headers: Record<string, string> }
  /** The text of its answer. */
  answer?: string
  /** Whether the run did not wait for it. */
  background?: boolean
  /** Whether it started after the function had returned. Only the summary has such calls. */
  startedLate?: boolean
  /** `failed` if it got no answer, and `superseded` if the app closed it because another attempt had answered. */
  wasted?: 'failed' | 'superseded'
  /** Whether the app closed it before its answer had ended. Absent if that could not be told. */
  aborted?: boolean
  /** Whether it went over a connection that was already open. Absent if no connection was seen. */
  reusedConnection?: boolean
}

export type InputName = Pick<InputSummary, 'id' | 'label'>
