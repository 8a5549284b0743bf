import { poolShards, type ShardResult } from '../result/build/merge.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { asResult } from '../store/given.ts'
import { resultFrom } from '../store/result-from.ts'
import { fail } from '../support/errors.ts'
import { plain } from '../support/text.ts'
import { describeValue } from '../support/validate.ts'
import { conditionChanges, trackedConditions } from '../verdict/comparisons/watched.ts'

function readShard(given: BenchmarkResult | string, i: number): ShardResult {
  const result = typeof given === 'string' ? resultFrom(given) : asResult(given, 'merge()')
  const { share } = result
  if (share) return { ...result, share }
  const name = typeof given === 'string' ? plain(given) : `result ${i + 1}`
  return fail(`merge(): ${name} is not a shard. Measure each part with an option such as shard: '1/4'.`)
}

const readShardNumbers = ({ conditions }: ShardResult) => (conditions.shard ?? '').split('/').map(Number)

function checkSameMeasurement(first: ShardResult, other: ShardResult): void {
  const watch = ({ conditions }: ShardResult) => trackedConditions({ ...conditions, hardware: null, proxy: null })
  const changes = [...conditionChanges(watch(first), watch(other)).values()]
  for (const [option, value] of Object.entries(first.share.options ?? {})) {
    const theirs = other.share.options?.[option] ?? value
    if (theirs !== value) changes.push(plain(`${option} ${value} → ${theirs}`))
  }
  if (other.conditions.provider !== first.conditions.provider) changes.push('the provider')
  if (other.conditions.source !== first.conditions.source) changes.push('the source')
  if (
    changes.length === 0 &&
    other.share.of === first.share.of &&
    readShardNumbers(other)[1] === readShardNumbers(first)[1]
  )
    return
  const how = changes.length > 0 ? changes.join(', ') : 'their workload, load, number or "startAt"'
  fail(
    `merge(): shards ${plain(`${first.conditions.shard} and ${other.conditions.shard}`)} are of different measurements: they differ in ${how}. Give every shard the same options.`,
  )
}

/**
 * Pools the samples of all the shards of one measurement. Pass their results, or the paths of their saved files.
 *
 * @example const result = merge(['shard-1.json', 'shard-2.json'])
 */
export function merge(results: readonly (BenchmarkResult | string)[]): BenchmarkResult {
  const [first, ...others] = (Array.isArray(results) ? results : []).map(readShard)
  if (!first) return fail(`merge(): give a list of the shards' results, not ${describeValue(results)}.`)
  for (const other of others) checkSameMeasurement(first, other)
  const [, count = 1] = readShardNumbers(first)
  const inOrder = Array.from({ length: count }, (_, i) => {
    const [shard, duplicate] = [first, ...others].filter((one) => readShardNumbers(one)[0] === i + 1)
    if (duplicate) fail(`merge(): shard ${i + 1}/${count} is given twice. Leave one out.`)
    return (
      shard ?? fail(`merge(): shard ${i + 1}/${count} is missing, so the load would be understated. Add its result.`)
    )
  })
  return poolShards(inOrder as [ShardResult, ...ShardResult[]])
}
