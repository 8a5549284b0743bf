import { sampleDeviation, sum } from './summary.ts'

/** Gauss-Jordan elimination of an augmented matrix. Returns `undefined` if it is singular. */
function solve(rows: number[][]): number[] | undefined {
  for (const [i, pivotRow] of rows.entries()) {
    const pivot = pivotRow[i] ?? 0
    if (Math.abs(pivot) < 1e-9) return undefined
    for (const row of rows.filter((other) => other !== pivotRow)) {
      const factor = (row[i] ?? 0) / pivot
      for (const [j, value] of pivotRow.entries()) row[j] = (row[j] ?? 0) - factor * value
    }
  }
  return rows.map((row, i) => (row.at(-1) ?? 0) / (row[i] ?? 1))
}

const dot = (a: readonly number[], b: readonly number[]) => sum(a.map((value, i) => value * (b[i] ?? 0)))

/** The standard deviation of evenly spaced values around their least-squares line. A steady slope does not widen it. */
export function scatterAroundLine(values: readonly number[]): number {
  const { length } = values
  const places = values.map((_, i) => i - (length - 1) / 2)
  const slope = dot(places, values) / dot(places, places)
  return sampleDeviation(values.map((value, i) => value - slope * i)) * Math.sqrt((length - 1) / (length - 2))
}

/** Non-negative least squares, minimising relative error. It tries every subset of the features, so use only a few. */
export function fitWeights(points: readonly { features: number[]; value: number }[]): number[] {
  const width = points[0]?.features.length ?? 0
  const raw = Array.from({ length: width }, (_, j) => points.map(({ features, value }) => (features[j] ?? 0) / value))
  const scales = raw.map((column) => Math.hypot(...column) || 1)
  const columns = raw.map((column, j) => column.map((value) => value / (scales[j] ?? 1)))
  let best = { weights: Array<number>(width).fill(0), error: Infinity }
  for (let set = 1; set < 2 ** width; set++) {
    const used = columns.filter((_, j) => set & (1 << j))
    const found = solve(used.map((column) => [...used.map((other) => dot(column, other)), sum(column)]))
    if (!found?.every((weight) => weight >= 0)) continue
    const weights = columns.map((column, j) => (found[used.indexOf(column)] ?? 0) / (scales[j] ?? 1))
    const error = sum(points.map(({ features, value }) => (dot(features, weights) / value - 1) ** 2))
    if (error < best.error - 1e-12) best = { weights, error }
  }
  return best.weights
}
