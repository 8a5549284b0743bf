// A long run's gaps would take more memory than all else. Packed, they take a quarter to a third of that.

import { toMicros } from '../support/micros.ts'
import type { Metrics } from './metrics.ts'

/** Past this many gaps in a measurement, those of its later calls are packed. */
export const MANY_GAPS = 1_000_000

const PACKED = Symbol('packed gaps')
/** A character holds a digit in this base, and has this added if more follow. */
const BASE = 128

type Holder = Pick<Metrics, 'gapsMs'> & { [PACKED]?: string }

function pack(gapsMs: readonly number[]): string {
  const digits: number[] = []
  for (const ms of gapsMs) {
    let micros = Math.round(ms * 1000)
    for (; micros >= BASE; micros = Math.floor(micros / BASE)) digits.push(BASE + (micros % BASE))
    digits.push(micros)
  }
  return Buffer.from(digits).toString('latin1')
}

function unpack(text: string): number[] {
  const gapsMs: number[] = []
  for (let i = 0, micros = 0, unit = 1; i < text.length; i++) {
    const digit = text.charCodeAt(i)
    micros += (digit % BASE) * unit
    unit *= BASE
    if (digit >= BASE) continue
    gapsMs.push(micros / 1000)
    micros = 0
    unit = 1
  }
  return gapsMs
}

/** So that a loop over one call's gaps unpacks them once. */
let latest: { holder: Holder; gapsMs: number[] } | undefined

const ON_DEMAND = {
  configurable: true,
  get(this: Holder): number[] {
    if (latest?.holder !== this) latest = { holder: this, gapsMs: unpack(this[PACKED] ?? '') }
    return latest.gapsMs
  },
  set(this: Holder, value: number[]): void {
    Object.defineProperties(this, { [PACKED]: { value: undefined }, gapsMs: { value, writable: true } })
  },
}

function giveGaps(target: object, text: string, enumerable: boolean): void {
  Object.defineProperties(target, { [PACKED]: { value: text, writable: true }, gapsMs: { ...ON_DEMAND, enumerable } })
}

/**
 * A copy whose `gapsMs` is unpacked when it is read, and is left out when the copy is spread. Gaps that would not come
 * back the same stay as they are.
 */
export function withPackedGaps(metrics: Metrics): Metrics {
  const { gapsMs, ...rest } = metrics
  if (!gapsMs.every((ms) => ms >= 0 && toMicros(ms) === ms)) return metrics
  giveGaps(rest, pack(gapsMs), false)
  return rest as Metrics
}

/** Gives a sample the gaps that spreading its metrics left out. To its users they are a field like any other. */
export function sharePackedGaps({ [PACKED]: text }: Holder, sample: Holder): void {
  if (text !== undefined) giveGaps(sample, text, true)
}
