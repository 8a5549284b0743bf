import { type Exchange, FAKE_HEADER, fakeMark } from '../../protocol/exchange.ts'
import { maskPath } from '../../protocol/secrets.ts'
import { withoutUndefined } from '../../support/json.ts'
import { toMicros } from '../../support/micros.ts'
import { type Borrowed, borrowThread } from '../../support/spare-threads.ts'
import { unpackReads } from '../tape.ts'
import type { WireRequest } from './timed-call.ts'
import type { TimingMethods } from './timing-worker.ts'

export interface Sent {
  exchange: Exchange
  headers: Record<string, string>
}

export type Send = (request: WireRequest) => Promise<Sent>

/** The live transport: one timing worker, started on first use. */
export class Wire {
  #thread: Borrowed<TimingMethods> | undefined
  #signal: AbortSignal
  /** llama-server offers keep-alive and then closes the socket after a stream, which would lose the next call. */
  #closesSockets = new Set<string>()

  constructor(signal: AbortSignal) {
    this.#signal = signal
  }

  #worker(): Borrowed<TimingMethods> {
    if (this.#signal.aborted) throw this.#signal.reason
    this.#thread ??= borrowThread<TimingMethods>('timing-worker')
    return this.#thread
  }

  /** The worker's clock, for scheduling calls. */
  now(): Promise<number> {
    return this.#worker().call('now', null)
  }

  /** Waits until a call to this server would leave at once. */
  ready(origin: string): Promise<void> {
    return this.#worker().call('awaitTrial', origin)
  }

  send: Send = async (request) => {
    const reset = request.reset || this.#closesSockets.has(request.origin) || undefined
    const { tape, headers, ...answer } = await this.#worker().call('send', { ...request, reset })
    if (headers.server?.includes('llama.cpp')) this.#closesSockets.add(request.origin)
    const exchange = withoutUndefined<Exchange>({
      path: maskPath(request.path.replace(/\?.*/, '')),
      streamed: true,
      status: answer.status,
      contentType: headers['content-type'] ?? '',
      startMs: toMicros(answer.startMs),
      endMs: toMicros(answer.endMs),
      lagMs: answer.lagMs,
      failure: answer.failure && { ...answer.failure },
      fake: fakeMark(headers[FAKE_HEADER]),
      reads: unpackReads(tape),
    })
    return { exchange, headers }
  }

  /** Drops every call in flight, with its socket. */
  async close(): Promise<void> {
    const thread = this.#thread
    await thread?.giveBack(() => thread.call('closeConnections', null))
  }
}
