import { isNewerDialect } from '../protocol/dialects/index.ts'
import type { Prices } from '../result/metrics/cost.ts'
import type { CallShape, StepShape } from '../result/shape.ts'
import { measureExtent } from '../stats/extent.ts'
import { groupBy } from '../support/group-by.ts'
import { CommonPrefix } from './common-prefix.ts'
import { InstructionHashes } from './match-steps.ts'
import type { InputName, RequestedCall } from './requested-call.ts'
import { SummaryBuilder } from './snapshot/summary-builder.ts'
import { StepOrder, startTogether } from './step-order.ts'

/** Later runs are ignored. This covers every input of a large suite, and bounds the memory of a long measurement. */
const MAX_RUNS = 2000
/** Separates the parts of a prompt, so that no word runs from one part into the next. */
const BOUNDARY = '\0'

const countBytes = (text: string) => Buffer.byteLength(text)

class StepShapeTally {
  #calls: (Pick<RequestedCall, 'kind' | 'model' | 'maxTokens' | 'streamed'> & { bytes: number[] })[] = []
  #perRun: { calls: number; atOnce: number }[] = []
  #prefix = new CommonPrefix()
  #hashes = new InstructionHashes()

  /** Adds the calls that this step made in one run. */
  add(calls: readonly RequestedCall[], now: Date): void {
    for (const { parts, kind, model, maxTokens, streamed } of calls) {
      this.#calls.push({ kind, model, maxTokens, streamed, bytes: parts.map(countBytes) })
      this.#hashes.add(parts)
      if (kind === 'generation') this.#prefix.add(parts.join(BOUNDARY), now)
    }
    const [first] = calls
    const atOnce = calls.filter((call) => call === first || (first && startTogether(first, call, [first]))).length
    this.#perRun.push({ calls: calls.length, atOnce })
  }

  shape(runs: number): Omit<StepShape, 'step' | 'waitsFor' | 'startsWith'> {
    const calls = this.#calls
    const caps = calls.flatMap(({ maxTokens }) => maxTokens ?? [])
    const size = (part: number) => measureExtent(calls.map(({ bytes }) => bytes[part] ?? 0))
    const prefix = this.#prefix.text
    return {
      kind: calls[0]?.kind ?? 'generation',
      models: [...new Set(calls.flatMap(({ model }) => model ?? []))].sort(),
      ...this.#hashes.read(),
      calls: measureExtent(Array.from({ length: runs }, (_, i) => this.#perRun[i]?.calls ?? 0)),
      atOnce: measureExtent(this.#perRun.map(({ atOnce }) => atOnce)),
      maxTokens: caps.length === calls.length ? measureExtent(caps) : null,
      streamed: calls.some(({ streamed }) => streamed),
      systemBytes: size(0),
      toolBytes: size(1),
      messageBytes: size(2),
      prefixBytes: prefix === null ? null : countBytes(prefix.replaceAll(BOUNDARY, '')),
    }
  }
}

/** Builds the shape of an app's calls, one run at a time. */
export class ShapeBuilder {
  #steps = new Map<string, StepShapeTally>()
  #order = new StepOrder()
  #runs: { calls: number; streamsThrough: boolean | null }[] = []

  #summary: SummaryBuilder
  #prices: Prices | undefined
  #inputs: InputName[]

  constructor({ steps = {}, prices }: { steps?: object; prices?: Prices }, inputs: InputName[]) {
    this.#summary = new SummaryBuilder(Object.keys(steps))
    this.#prices = prices
    this.#inputs = inputs
  }

  /** Adds a run that did not fail, with its attempts in start order. `now` is the time as the app sees it. */
  add(attempts: readonly RequestedCall[], streamsThrough: boolean | null, now: Date, input = 0): void {
    this.#summary.add(this.#inputs[input] ?? { id: `#${input + 1}` }, attempts, streamsThrough, now)
    // The other fields are those of format 1, and leave out the calls that it never saw.
    const calls = attempts.filter(
      ({ wasted, startedLate, request }) => wasted !== 'failed' && !startedLate && !isNewerDialect(request.dialect),
    )
    if (this.#runs.length >= MAX_RUNS) return
    this.#runs.push({ calls: calls.length, streamsThrough })
    this.#order.add(calls)
    for (const [step, ofStep] of groupBy(calls, (call) => call.step)) {
      const tally = this.#steps.get(step) ?? new StepShapeTally()
      this.#steps.set(step, tally)
      tally.add(ofStep, now)
    }
  }

  shape(): CallShape | null {
    if (this.#runs.length === 0) return null
    const countRuns = (seen: boolean | null) =>
      this.#runs.filter(({ streamsThrough }) => streamsThrough === seen).length
    const steps = [...this.#steps].sort(([a], [b]) => (a < b ? -1 : 1))
    return {
      calls: measureExtent(this.#runs.map(({ calls }) => calls)),
      streamsThrough: countRuns(true) > 0 || (countRuns(false) > countRuns(null) ? false : null),
      steps: steps.map(([step, tally]) => ({ step, ...tally.shape(this.#runs.length), ...this.#order.of(step) })),
      summary: this.#summary.summary(),
      ...(this.#prices && { prices: this.#prices }),
    }
  }
}
