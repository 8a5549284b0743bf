// A long run's gaps would take more memory than all else. Packed, a gap takes 1 to 3 bytes, and not 8.

import { toMicros } from '../../support/micros.ts'

/** Past this many gaps in a measurement, those of its later calls are packed. */
export const MANY_GAPS = 1_000_000

const PACKED = Symbol('packed gaps')
/** A character holds a digit in this base, and has this added if more follow. */
const BASE = 128

interface Holder {
  gapsMs: number[]
  [PACKED]?: string
}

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

/** For a pass over all samples: it leaves packed gaps packed. */
export const readGaps = (holder: Holder): number[] =>
  holder[PACKED] === undefined ? holder.gapsMs : unpack(holder[PACKED])

/** On a frozen sample it does nothing. */
function keepUnpacked(holder: Holder, value: number[]): number[] {
  Reflect.set(holder, PACKED, undefined)
  Reflect.defineProperty(holder, 'gapsMs', { value, writable: true })
  return value
}

/** Once it is read or set, the field is a plain one. */
const ON_DEMAND = {
  configurable: true,
  get(this: Holder): number[] {
    return keepUnpacked(this, unpack(this[PACKED] ?? ''))
  },
  set(this: Holder, value: number[]): void {
    keepUnpacked(this, value)
  },
}

function giveGaps(target: object, text: string, enumerable: boolean): void {
  Object.defineProperties(target, { [PACKED]: { value: text, writable: true }, gapsMs: { ...ON_DEMAND, enumerable } })
}

/**
 * A copy whose `gapsMs` is unpacked when it is read, and is left out when the copy is spread. Gaps that would not come
 * back the same stay as they are.
 */
export function withPackedGaps<T extends Holder>(metrics: T): T {
  const { gapsMs, ...rest } = metrics
  if (!gapsMs.every((ms) => ms >= 0 && toMicros(ms) === ms)) return metrics
  giveGaps(rest, pack(gapsMs), false)
  return rest as T
}

/** Gives a sample the gaps that spreading its metrics left out. To its users they are a field like any other. */
export function sharePackedGaps({ [PACKED]: text }: Holder, sample: Holder): void {
  if (text !== undefined) giveGaps(sample, text, true)
}

/** Spreading the sample would unpack them. */
export function withoutGaps<T extends Holder>(sample: T): T {
  const keys = Object.keys(sample) as (keyof T)[]
  return Object.fromEntries(keys.map((key) => [key, key === 'gapsMs' ? [] : sample[key]])) as unknown as T
}
