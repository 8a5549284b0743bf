import { createHash, randomInt } from 'node:crypto'

/** Uniform on [0, 1). */
export type Random = () => number

/** Avoids `Math.random`, which test suites often mock. */
export const unseeded: Random = () => randomInt(2 ** 47) / 2 ** 47

/** A repeatable sequence, made by hashing the seed and a counter. */
export function seeded(seed: number): Random {
  let drawn = 0
  let block = Buffer.alloc(0)
  return () => {
    const slot = drawn++ % 16
    if (slot === 0) block = createHash('sha512').update(`${seed}:${drawn}`).digest()
    return block.readUInt32BE(slot * 4) / 2 ** 32
  }
}

export const exponential = (random: Random): number => -Math.log(1 - random())

export const normal = (random: Random): number => Math.sqrt(2 * exponential(random)) * Math.cos(2 * Math.PI * random())
