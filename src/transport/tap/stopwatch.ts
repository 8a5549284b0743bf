import {
  type Exchange,
  FAKE_HEADER,
  type Failure,
  fakeMark,
  MAX_ANSWER_BYTES,
  readTwinMark,
  TOO_LARGE,
  TWIN_HEADER,
} from '../../protocol/exchange.ts'
import { onAbort } from '../../support/abort.ts'
import { now, sleep } from '../../support/clock.ts'
import { messageOf } from '../../support/errors.ts'
import { asObject, withoutUndefined } from '../../support/json.ts'
import { toMicros } from '../../support/micros.ts'
import { decompress } from '../decompress.ts'
import { watchEnding } from '../ending.ts'
import { watchLag } from '../lag.ts'
import { Tape, unpackReads } from '../tape.ts'

interface Limits {
  timeoutMs: number
  /** Ends the call when the measurement ends. */
  signal: AbortSignal
}

/** The head of an answer. */
interface Head {
  status: number
  /** With lower-case names. */
  headers: Record<string, string>
  /** It was made up in this process. */
  mocked: boolean
  /** The chunks are the bytes on the wire, which may be compressed, and redirects are the client's to follow. */
  onTheWire: boolean
}

export interface Timed {
  exchange: Exchange
  /** The answer's, as they came; and its bytes, once decompressed. */
  headers: Record<string, string>
  tape: Tape | undefined
  /** `handlers` are the fake daemon's, inside the app's msw. */
  answeredBy: 'network' | 'handlers' | 'mock' | null
  /** It was no call: the answer was a redirect, or was compressed in a way that we cannot read. */
  voided?: 'redirected' | 'unreadable'
}

type Ending = Pick<Exchange, 'failure' | 'abandoned'>

const readEncoding = (head: Head | undefined) => (head?.onTheWire ? head.headers['content-encoding'] : undefined)

/** Clients word a deadline of their own in many ways. */
function isDeadline(reason: unknown): boolean {
  const { name, code, cause } = asObject(reason)
  return (
    name === 'TimeoutError' ||
    code === 'ETIMEDOUT' ||
    code === 'ECONNABORTED' ||
    asObject(cause).name === 'TimeoutError'
  )
}

/** Times one of an app's calls, from what its client's tap tells it. It only stamps: the rest waits for `read`. */
export class Stopwatch {
  #call: Pick<Exchange, 'path' | 'streamed'>
  #tape = new Tape()
  #head: Head | undefined
  #headMs: number | undefined
  #stopWatchingLag = watchLag()
  #stopped: { ending: Ending; endMs: number; lagMs: number } | undefined
  /** Aborted once the call has really ended, which for an answer past the size limit is after it has stopped. */
  #over = new AbortController()
  #whenStopped: Promise<void>
  #resolve = () => {}
  #cutOff: (reason: unknown) => void = () => {}
  #startMs: number

  constructor(call: Pick<Exchange, 'path' | 'streamed'>, { timeoutMs, signal }: Limits) {
    this.#call = call
    this.#whenStopped = new Promise((resolve) => (this.#resolve = resolve))
    const cutOff = (failure: Failure, reason: unknown) => {
      this.#end({ failure })
      this.#cutOff(reason)
    }
    this.whenOver(onAbort([signal], (reason) => cutOff({ kind: 'network', message: 'The measurement ended.' }, reason)))
    void sleep(timeoutMs, this.#over.signal).then(() => {
      if (this.#over.signal.aborted) return
      const reason = new DOMException(`The call passed observe()'s timeoutMs of ${timeoutMs}.`, 'TimeoutError')
      cutOff({ kind: 'timeout', message: `The answer did not end within ${timeoutMs} ms.` }, reason)
    })
    this.#startMs = now()
  }

  /** How to end the call, at its deadline or at the end of the measurement. */
  onCutOff(cutOff: (reason: unknown) => void): void {
    this.#cutOff = cutOff
  }

  whenOver(listener: () => void): void {
    onAbort([this.#over.signal], listener)
  }

  #stop(ending: Ending, endMs = now() - this.#startMs): void {
    this.#stopped ??= { ending, endMs: toMicros(endMs), lagMs: this.#stopWatchingLag() }
    this.#resolve()
  }

  #end(ending: Ending): void {
    this.#stop(ending)
    // With a reason of its own, since making the default one takes a stack trace.
    this.#over.abort(true)
  }

  head(head: Head): void {
    if (this.#stopped) return
    this.#head = head
    this.#headMs = toMicros(now() - this.#startMs)
    if (head.status !== 200) return
    // The app's own stream goes on. It is only no longer waited for.
    const flowing = { ...this.#call, tape: this.#tape, encoding: readEncoding(head) }
    this.whenOver(watchEnding(flowing, () => this.#stop({ abandoned: true }, this.#tape.lastMs)))
  }

  /** Says whether to go on reading ahead of the app. */
  chunk(bytes: Uint8Array): boolean {
    if (this.#stopped) return false
    this.#tape.add(now() - this.#startMs, bytes)
    if (this.#tape.size <= MAX_ANSWER_BYTES) return true
    this.#tape = new Tape()
    this.#stop({ failure: TOO_LARGE })
    return false
  }

  end(): void {
    this.#end({})
  }

  fail(error: unknown): void {
    this.#end({ failure: { kind: 'network', message: messageOf(asObject(error).cause ?? error) || messageOf(error) } })
  }

  /** The app has stopped reading. */
  cancel(): void {
    this.#end({ abandoned: true })
  }

  /** Hanging up on an answer that is flowing is the app's choice. Giving up on one that is not is a timeout. */
  abort(reason: unknown): void {
    if (this.#tape.size > 0 && !isDeadline(reason)) this.cancel()
    else this.#end({ failure: { kind: 'timeout', message: 'The app gave up waiting for the answer.' } })
  }

  /** Resolves once the answer has ended in any way. It never rejects. */
  stopped(): Promise<void> {
    return this.#whenStopped
  }

  async read(): Promise<Timed> {
    await this.#whenStopped
    const head = this.#head
    const { ending, endMs = 0, lagMs = 0 } = this.#stopped ?? {}
    const mark = fakeMark(head?.headers[FAKE_HEADER])
    const answeredBy = head ? whoAnswered(head, mark) : null
    const tape = await decompress(this.#tape, readEncoding(head))
    const exchange = withoutUndefined<Exchange>({
      ...this.#call,
      status: head?.status ?? null,
      contentType: head?.headers['content-type'] ?? '',
      startMs: toMicros(this.#startMs),
      // A refusal ends with its status, since an app may retry without reading the rest.
      endMs: (head && head.status >= 400 && this.#headMs) || endMs,
      headMs: ending?.abandoned && this.#headMs ? this.#headMs : undefined,
      lagMs,
      ...ending,
      fake: answeredBy === 'mock' ? 'paced' : mark,
      twin: readTwinMark(head?.headers[TWIN_HEADER]),
      reads: tape ? unpackReads(tape.pack()) : [],
    })
    const isRedirect = head?.onTheWire && head.status >= 300 && head.status < 400 && head.headers.location
    const timed = { exchange, answeredBy, tape, headers: head?.headers ?? {} }
    return isRedirect ? { ...timed, voided: 'redirected' } : { ...timed, voided: tape ? undefined : 'unreadable' }
  }
}

function whoAnswered({ mocked }: Head, mark: Exchange['fake']): Timed['answeredBy'] {
  if (!mocked) return 'network'
  return mark ? 'handlers' : 'mock'
}
