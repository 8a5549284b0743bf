// An app hangs up because it has read enough, or because it is tired of waiting. Only the second is the server's fault.

import { toMicros } from '../support/micros.ts'
import type { Output } from './answer.ts'
import type { Exchange } from './exchange.ts'

/** A silence is a stall once it passes this, and this many times the longest gap before it. */
const STALL = { ms: 100, gaps: 3 }
/** With no output yet, an app that hangs up this soon after the headers never meant to read any. */
const GLANCE_MS = 50

export const findLongestGap = (outputs: readonly Output[]): number =>
  outputs.reduce((longest, { atMs }, i) => Math.max(longest, atMs - (outputs[i - 1]?.atMs ?? atMs)), 0)

/** From the last output to the call's end, less what our own thread may have slept through. */
export function measureSilence({ endMs, lagMs, headMs, reads }: Exchange, outputs: readonly Output[]): number {
  const sinceMs = outputs.at(-1)?.atMs ?? headMs ?? reads[0]?.[0] ?? 0
  return toMicros(Math.max(0, endMs - sinceMs - lagMs))
}

/** For a call that the app hung up on: why that is a timeout, if it is. */
export function describeStall(exchange: Exchange, outputs: readonly Output[]): string | undefined {
  const silenceMs = measureSilence(exchange, outputs)
  if (outputs.length === 0)
    return silenceMs > GLANCE_MS ? `The app gave up after ${Math.round(exchange.endMs)} ms with no output.` : undefined
  if (silenceMs <= Math.max(STALL.ms, STALL.gaps * findLongestGap(outputs))) return undefined
  return `The app gave up on an answer that had been silent for ${Math.round(silenceMs)} ms.`
}
