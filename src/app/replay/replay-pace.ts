import { decode } from '../../protocol/decode.ts'
import type { Exchange } from '../../protocol/exchange.ts'
import type { RawCall } from '../../result/call.ts'
import type { Span } from '../../stats/spans.ts'
import { allowManyListeners } from '../../support/abort.ts'
import { now, sleepUntil } from '../../support/clock.ts'
import { roundMs } from '../../support/round-ms.ts'
import type { Canned } from '../../transport/tap/canned.ts'
import { spanToAnswer } from '../capture/asked.ts'
import type { AnswerSchedule } from './replay-order.ts'

/** Delivers each answer of one run at its recorded times, counted from when the app makes the call. */
export class RecordedPace implements AnswerSchedule {
  /** Maps each recorded call to a copy with its start time in the replay, in the order in which they were made. */
  readonly calls = new Map<RawCall, RawCall>()
  #over = new AbortController()

  constructor() {
    allowManyListeners(this.#over.signal)
  }

  pace({ reads, endMs, headMs }: Pick<Exchange, 'reads' | 'endMs' | 'headMs'>, startMs = now()): Canned['whenDue'] {
    const ends = { head: headMs ?? reads[0]?.[0] ?? endMs, end: endMs }
    return (part) =>
      sleepUntil(startMs + (typeof part === 'number' ? (reads[part]?.[0] ?? 0) : ends[part]), this.#over.signal)
  }

  begin(call: RawCall): Canned['whenDue'] {
    const startMs = roundMs(now())
    this.calls.set(call, { ...call, exchange: { ...call.exchange, startMs } })
    return this.pace(call.exchange, startMs)
  }

  end(): void {
    this.#over.abort(true)
  }

  spans(call: RawCall): { span: Span } {
    const { exchange } = this.calls.get(call) ?? call
    return { span: spanToAnswer(exchange, decode(exchange).answer) }
  }
}
