import {
  type Exchange,
  FAKE_HEADER,
  type Failure,
  readFakeHeader,
  readTwinHeader,
  TWIN_HEADER,
} from '../../protocol/exchange.ts'
import { maskPath } from '../../protocol/privacy/secrets.ts'
import { clockZero } from '../../support/clock.ts'
import { withoutUndefined } from '../../support/json.ts'
import { roundMs } from '../../support/round-ms.ts'
import { quote } from '../../support/text.ts'
import { type Borrowed, borrowThread } from '../../support/threads/spare-threads.ts'
import { decompress } from '../decompress.ts'
import { TimedBytes, unpackReads } from '../timed-bytes.ts'
import type { Destination } from './connections.ts'
import type { WireRequest } from './timed-call.ts'
import type { TimingMethods } from './timing-worker.ts'

export type Send = (request: WireRequest) => Promise<{ exchange: Exchange; headers: Record<string, string> }>

const unreadable = (encoding = ''): Failure => ({
  kind: 'protocol',
  message: `The answer is compressed as ${quote(encoding)}, and could not be unpacked within 64 MiB.`,
})

/** Sends timed HTTP requests through the timing worker, which it starts on first use. */
export class TimedClient {
  #thread: Borrowed<TimingMethods> | undefined
  #signal: AbortSignal
  /** llama-server offers keep-alive but closes the socket after a stream, which would make the next call fail. */
  #closesSockets = new Set<string>()

  constructor(signal: AbortSignal) {
    this.#signal = signal
  }

  #worker(): Borrowed<TimingMethods> {
    if (this.#signal.aborted) throw this.#signal.reason
    this.#thread ??= borrowThread<TimingMethods>('timing-worker')
    return this.#thread
  }

  /** The worker's clock minus this thread's, for scheduling calls. */
  async findClockOffset(): Promise<number> {
    const theirs = await this.#worker().call('clockZero', null)
    return clockZero() - theirs
  }

  /** Waits until a call to this server could be sent without delay. */
  ready({ origin, connectionOptions }: Destination): Promise<void> {
    return this.#worker().call('awaitTrial', { origin, connectionOptions })
  }

  send: Send = async (request) => {
    const { headers, unpack } = await this.sendPacked(request)
    return { exchange: unpack(), headers }
  }

  /** Like `send`, but the response is not decoded until `unpack` is called. */
  async sendPacked(request: WireRequest) {
    const reset = request.reset || this.#closesSockets.has(request.origin) || undefined
    const { tape, headers, ...answer } = await this.#worker().call('send', { ...request, reset })
    if (headers.server?.includes('llama.cpp')) this.#closesSockets.add(request.origin)
    const encoding = headers['content-encoding']
    const decompressed = encoding ? (await decompress(TimedBytes.unpack(tape), encoding))?.pack() : tape
    const { path, isUnstreamed } = request
    const unpack = () =>
      withoutUndefined<Exchange>({
        path: maskPath(path.replace(/\?.*/, '')),
        streamed: !isUnstreamed,
        status: answer.status,
        contentType: headers['content-type'] ?? '',
        startMs: roundMs(answer.startMs),
        endMs: roundMs(answer.endMs),
        lagMs: answer.lagMs,
        lateMs: answer.lateMs && roundMs(answer.lateMs),
        failure: answer.failure ? { ...answer.failure } : decompressed ? undefined : unreadable(encoding),
        abandoned: answer.abandoned,
        fake: readFakeHeader(headers[FAKE_HEADER]),
        twin: readTwinHeader(headers[TWIN_HEADER]),
        reads: decompressed ? unpackReads(decompressed) : [],
      })
    return { headers, status: answer.status, bytes: decompressed?.bytes.length ?? 0, unpack }
  }

  /** Aborts all open calls and closes their sockets. */
  async close(): Promise<void> {
    const thread = this.#thread
    await thread?.giveBack(() => thread.call('closeConnections', null))
  }
}
