// Detects buffered streams. One flush of a buffer can arrive as several reads, microseconds apart.

import type { Output } from '../../protocol/answer.ts'
import { roundMs } from '../../support/round-ms.ts'

/** With this many flushes or fewer, an answer's speed cannot be measured. */
export const FEW_FLUSHES = 4

export const measureSpan = (outputs: readonly Output[]): number =>
  roundMs((outputs.at(-1)?.atMs ?? 0) - (outputs[0]?.atMs ?? 0))

const meanGapMs = (outputs: readonly Output[]) => measureSpan(outputs) / Math.max(1, outputs.length - 1)

/**
 * Whether the output arrived at once: in no time, faster than any model generates, or quickly after a far longer wait.
 */
export function isBurst(outputs: readonly Output[]): boolean {
  const [spanMs, gapMs] = [measureSpan(outputs), meanGapMs(outputs)]
  return spanMs <= 1 || gapMs < 0.05 || (gapMs < 0.5 && spanMs < 0.02 * (outputs[0]?.atMs ?? 0))
}

const gapsBetween = (outputs: readonly Output[]) =>
  outputs.slice(1).map(({ atMs }, i) => roundMs(atMs - (outputs[i]?.atMs ?? 0)))

/** Counts the flushes, and the chunks in the first one. */
export function countFlushes(outputs: readonly Output[]): { flushes: number; inFirst: number } {
  const leastMs = Math.min(0.5, meanGapMs(outputs) / 10)
  const isApart = gapsBetween(outputs).map((gapMs) => gapMs >= leastMs)
  return { flushes: 1 + isApart.filter(Boolean).length, inFirst: isApart.indexOf(true) + 1 || outputs.length }
}

/** A fast server or a busy reader occasionally merges a few chunks. A buffer merges many in every flush. */
export function isBuffered(outputs: readonly Output[]): boolean {
  const { flushes } = countFlushes(outputs)
  return isBurst(outputs) || outputs.length >= (flushes > FEW_FLUSHES ? 8 : 4) * flushes
}

/** Empty for a buffered stream, whose gaps do not describe the model. */
export const listGaps = (outputs: readonly Output[]): number[] => (isBuffered(outputs) ? [] : gapsBetween(outputs))
