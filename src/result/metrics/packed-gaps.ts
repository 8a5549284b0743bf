// In a long measurement, the gaps between chunks dominate memory use. Packing shrinks a gap from 8 bytes to 1 to 3.

import { roundMs } from '../../support/round-ms.ts'

/** Past this many gaps in a measurement, those of its later calls are packed. */
export const MANY_GAPS = 1_000_000

const PACKED = Symbol('packed gaps')
/** Gaps are stored as varints: each character is a digit in this base, plus `BASE` if more digits follow. */
const BASE = 128

interface PackedGaps {
  text: string
  count: number
}

interface WithGaps {
  gapsMs: number[]
  [PACKED]?: PackedGaps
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

/** Reads the gaps without leaving them unpacked. Use it in any loop over all samples. */
export const readGaps = (holder: WithGaps): number[] => (holder[PACKED] ? unpack(holder[PACKED].text) : holder.gapsMs)

export const countGaps = (holder: WithGaps): number => holder[PACKED]?.count ?? holder.gapsMs.length

/** Does nothing to a frozen sample. */
function keepUnpacked(holder: WithGaps, value: number[]): number[] {
  Reflect.set(holder, PACKED, undefined)
  Reflect.defineProperty(holder, 'gapsMs', { value, writable: true })
  return value
}

/** An accessor that replaces itself with a plain field on first use. */
const ON_DEMAND = {
  configurable: true,
  get(this: WithGaps): number[] {
    return keepUnpacked(this, unpack(this[PACKED]?.text ?? ''))
  },
  set(this: WithGaps, value: number[]): void {
    keepUnpacked(this, value)
  },
}

function giveGaps(target: object, packed: PackedGaps, enumerable: boolean): void {
  Object.defineProperties(target, { [PACKED]: { value: packed, writable: true }, gapsMs: { ...ON_DEMAND, enumerable } })
}

/**
 * Returns a copy whose `gapsMs` is unpacked on demand, and omitted by a spread. Does not pack if that would lose data.
 */
export function withPackedGaps<T extends WithGaps>(metrics: T): T {
  const { gapsMs, ...rest } = metrics
  if (!gapsMs.every((ms) => ms >= 0 && roundMs(ms) === ms)) return metrics
  giveGaps(rest, { text: pack(gapsMs), count: gapsMs.length }, false)
  return rest as T
}

/** Attaches packed gaps to a sample that was made by spreading its metrics. To users they look like a normal field. */
export function sharePackedGaps({ [PACKED]: packed }: WithGaps, sample: WithGaps): void {
  if (packed) giveGaps(sample, packed, true)
}

/** Copies key by key, since a spread would unpack the gaps. */
export function withoutGaps<T extends WithGaps>(sample: T): T {
  const keys = Object.keys(sample) as (keyof T)[]
  return Object.fromEntries(keys.map((key) => [key, key === 'gapsMs' ? [] : sample[key]])) as unknown as T
}
