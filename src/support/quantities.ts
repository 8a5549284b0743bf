import * as v from 'valibot'
import { matching } from './validate.ts'

/** Milliseconds, or a string such as `'1.5s'` or `'400ms'`. */
export type Time = number | string

/** A fraction from 0 to 1, or a string such as `'10%'`. */
export type Fraction = number | string

const MS_IN: Record<string, number> = { us: 0.001, µs: 0.001, ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000 }

function read(value: unknown, units: Record<string, number>): number {
  if (typeof value === 'number') return value
  const [, digits, unit = ''] = (typeof value === 'string' && /^\s*(\d*\.?\d+)\s*([a-zµ%]+)\s*$/.exec(value)) || []
  // Rounded, so that '1.1s' is exactly 1100 and an inclusive limit stays inclusive.
  return Number((Number(digits) * Number(units[unit])).toPrecision(14))
}

const quantity = (expected: string, units: Record<string, number>, largestBare: number) =>
  v.pipe(
    matching<number | string>(expected, (value) => {
      const n = read(value, units)
      return n >= 0 && Number.isFinite(n) && (typeof value === 'string' || n <= largestBare)
    }),
    v.transform((value) => read(value, units)),
  )

export const time = quantity("milliseconds or a string such as '1.5s'", MS_IN, Number.MAX_VALUE)

/** A duration for options in which a bare number means seconds. */
export const seconds = quantity(
  "seconds or a string such as '1.5s'",
  Object.fromEntries(Object.entries(MS_IN).map(([unit, ms]) => [unit, ms / 1000])),
  Number.MAX_VALUE,
)

export const fraction = quantity(
  "a fraction such as 0.1 or a string such as '10%' (a bare number above 1 is ambiguous)",
  { '%': 0.01 },
  1,
)
