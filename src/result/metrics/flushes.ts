// A buffer that is flushed at once still reaches us as several reads, microseconds apart.

import type { Output } from '../../protocol/answer.ts'
import { toMicros } from '../../support/micros.ts'

/** With no more flushes than this, the pace of an answer cannot be seen. */
export const FEW_FLUSHES = 4

export const measureSpan = (outputs: readonly Output[]): number =>
  toMicros((outputs.at(-1)?.atMs ?? 0) - (outputs[0]?.atMs ?? 0))

const meanGapMs = (outputs: readonly Output[]) => measureSpan(outputs) / Math.max(1, outputs.length - 1)

/** Output that took no time, came faster than any model writes, or came quickly after a wait that dwarfs it. */
export function isBurst(outputs: readonly Output[]): boolean {
  const [spanMs, gapMs] = [measureSpan(outputs), meanGapMs(outputs)]
  return spanMs <= 1 || gapMs < 0.05 || (gapMs < 0.5 && spanMs < 0.02 * (outputs[0]?.atMs ?? 0))
}

const gapsBetween = (outputs: readonly Output[]) =>
  outputs.slice(1).map(({ atMs }, i) => toMicros(atMs - (outputs[i]?.atMs ?? 0)))

/** How many times output arrived, and how many chunks came the first time. */
export function countFlushes(outputs: readonly Output[]): { flushes: number; inFirst: number } {
  const leastMs = Math.min(0.5, meanGapMs(outputs) / 10)
  const isApart = gapsBetween(outputs).map((gapMs) => gapMs >= leastMs)
  return { flushes: 1 + isApart.filter(Boolean).length, inFirst: isApart.indexOf(true) + 1 || outputs.length }
}

/** A fast server or a busy reader joins a few chunks now and then. A buffer joins many, every time. */
export function isBuffered(outputs: readonly Output[]): boolean {
  const { flushes } = countFlushes(outputs)
  return isBurst(outputs) || outputs.length >= (flushes > FEW_FLUSHES ? 8 : 4) * flushes
}

/** None where they would be a buffer's and not the model's. */
export const listGaps = (outputs: readonly Output[]): number[] => (isBuffered(outputs) ? [] : gapsBetween(outputs))
