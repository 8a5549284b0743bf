import { paidLoad, warmLevel } from '../metrics/cold.ts'
import { type Decoded, decode } from '../providers/decode.ts'
import { buildResult, type Labels } from '../result/build.ts'
import { type Call, readCall } from '../result/call.ts'
import type { Setup } from '../result/setup.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { Fingerprint } from '../store/fingerprint.ts'
import type { RecordedCall, Track } from '../store/recording.ts'
import { scrub, withoutEchoes } from '../store/scrub.ts'
import { toMicros } from '../support/clock.ts'
import type { CheckedCommon } from './options.ts'

/** A call that has just been made, and is not yet in any log. */
export interface Taken {
  raw: RecordedCall
  decoded: Decoded
  /** What the model was asked, to be kept out of a recorded error. */
  prompt: unknown
}

/** Collects one result's calls while they are made: decoded at once, and scrubbed as well when recording. */
export class CallLog {
  readonly calls: Call[] = []
  /** The least load time among the calls that may have been warm, measured or not. */
  warmLoadMs: number | null = null
  #recorded: RecordedCall[] = []
  #options: CheckedCommon
  #recording: boolean

  constructor(options: CheckedCommon, recording: boolean) {
    this.#options = options
    this.#recording = recording
  }

  /** Learns from a call what a warm load time is, and says whether this one paid for a load. */
  paidLoad({ raw: { listed }, decoded: { answer } }: Taken): boolean {
    if (!answer) return false
    const signs = { listed, loadMs: answer.loadMs }
    this.warmLoadMs = warmLevel([signs], this.warmLoadMs)
    return paidLoad(signs, this.warmLoadMs) === true
  }

  add(taken: Taken): void {
    const { raw, prompt } = taken
    let { decoded } = taken
    if (this.#recording) {
      const failure = decoded.failure && { ...decoded.failure, message: withoutEchoes(decoded.failure.message, prompt) }
      if (failure) decoded = { failure }
      const { exchange, ...noted } = raw
      this.#recorded.push({ ...noted, failure, exchange: scrub(exchange, failure, this.#options.keepText ?? false) })
    }
    if (!raw.unmeasured)
      this.calls.push(readCall(raw, decoded, this.#options.promptCache !== 'miss', this.#options.price))
  }

  /** The result, and the track that would replay it. A recording's result is its own replay, so the two cannot differ. */
  finish(setup: Setup, request: Fingerprint, runs: number, partial: boolean): Measured {
    const first = this.#recorded.reduce((least, { exchange }) => Math.min(least, exchange.startMs), Infinity)
    const calls = this.#recorded
      .map((call) => ({ ...call, exchange: { ...call.exchange, startMs: toMicros(call.exchange.startMs - first) } }))
      .sort((a, b) => (setup.observed ? 0 : a.run - b.run))
    const track = { label: null, request, setup, runs, calls }
    const labels = { ...labelsOf(this.#options), runs, partial }
    return { track, result: buildResult(setup, this.#recording ? callsOf(track, this.#options) : this.calls, labels) }
  }
}

export interface Measured {
  result: BenchmarkResult
  track: Track
}

const labelsOf = ({ name, task, hardware, maxErrorRate }: CheckedCommon): Labels => ({
  name,
  task,
  hardware,
  maxErrorRate,
})

const callsOf = ({ calls, setup }: Track, { price }: CheckedCommon): Call[] =>
  calls
    .filter(({ unmeasured }) => !unmeasured)
    .map((call) =>
      readCall(
        call,
        call.failure ? { failure: call.failure } : decode(call.exchange),
        setup.promptCache !== 'miss',
        price,
      ),
    )

export const replayTrack = (track: Track, options: CheckedCommon): BenchmarkResult =>
  buildResult(track.setup, callsOf(track, options), { ...labelsOf(options), runs: track.runs, source: 'replay' })
