import type { CallKind } from '../protocol/dialect.ts'
import type { PromptParts } from '../protocol/prompt/prompt-text.ts'
import type { CallShape, Extent, StepShape } from '../result/shape.ts'
import { summarise } from '../stats/summary.ts'
import { groupBy } from '../support/group-by.ts'
import { shortHash } from '../support/json.ts'
import { CommonPrefix } from './common-prefix.ts'
import { type Sketch, sketch } from './match-steps.ts'
import { type CallOrder, StepOrder, startTogether } from './step-order.ts'

/** What one call of a run requests. */
export interface RequestedCall extends CallOrder {
  kind: CallKind
  model: string | null
  maxTokens: number | null
  streamed: boolean
  parts: PromptParts
}

/** Later runs are ignored. This covers every input of a large suite, and bounds the memory of a long measurement. */
const MAX_RUNS = 2000
const HASHED = { words: 400, lowest: 8, digits: 4, pairsAtEachEnd: 5 }
/** Separates the parts of a prompt, so that no word runs from one part into the next. */
const BOUNDARY = '\0'

const countBytes = (text: string) => Buffer.byteLength(text)

function measureExtent(values: readonly number[]): Extent {
  const { min = 0, median = 0, max = 0 } = summarise(values) ?? {}
  return { min, median, max }
}

/** Hashes of a sketch. Most of them survive an edit of the text, and they do not reveal it. */
function hashSketch(pairs: string[]): Pick<StepShape, 'mark' | 'ends'> {
  const hash = (value: unknown) => shortHash(value).slice(0, HASHED.digits)
  const ends = pairs.length > 0 ? [pairs.slice(0, HASHED.pairsAtEachEnd), pairs.slice(-HASHED.pairsAtEachEnd)] : []
  return {
    mark: [...new Set(pairs.map(hash))].sort().slice(0, HASHED.lowest).join(' '),
    ends: ends.map(hash).join(' '),
  }
}

class StepTally {
  #calls: (Omit<RequestedCall, 'parts'> & { bytes: number[] })[] = []
  #perRun: { calls: number; atOnce: number }[] = []
  #prefix = new CommonPrefix()
  #sharedPairs: Sketch | undefined
  #lastInstructions: string | undefined

  #learnInstructions([system, tools, messages]: PromptParts): void {
    const instructions = system + tools || messages
    if (instructions === this.#lastInstructions) return
    this.#lastInstructions = instructions
    const pairs = sketch(instructions, HASHED.words)
    this.#sharedPairs = new Set([...(this.#sharedPairs ?? pairs)].filter((pair) => pairs.has(pair)))
  }

  /** Adds the calls that this step made in one run. */
  add(calls: readonly RequestedCall[], now: Date): void {
    for (const { parts, ...call } of calls) {
      this.#calls.push({ ...call, bytes: parts.map(countBytes) })
      this.#learnInstructions(parts)
      if (call.kind === 'generation') this.#prefix.add(parts.join(BOUNDARY), now)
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
      ...hashSketch([...(this.#sharedPairs ?? [])]),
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
  #steps = new Map<string, StepTally>()
  #order = new StepOrder()
  #runs: { calls: number; streamsThrough: boolean | null }[] = []

  /** Adds a run that did not fail, with its calls in start order. `now` is the time as the app sees it. */
  add(calls: readonly RequestedCall[], streamsThrough: boolean | null, now: Date): void {
    if (this.#runs.length >= MAX_RUNS) return
    this.#runs.push({ calls: calls.length, streamsThrough })
    this.#order.add(calls)
    for (const [step, ofStep] of groupBy(calls, (call) => call.step)) {
      const tally = this.#steps.get(step) ?? new StepTally()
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
    }
  }
}
