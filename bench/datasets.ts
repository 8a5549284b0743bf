// Peak memory of taking 1,000 rows from a 700 MB ShareGPT file, each reading in a process of its own.
import { execFileSync } from 'node:child_process'
import { closeSync, mkdtempSync, openSync, rmSync, statSync, writeSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { seeded } from '../src/support/random.ts'
import { machine, table, verdict } from './support.ts'

const FILE_BYTES = 700e6
const TARGET_MB = 300
const PROSE = 'The "quick" brown fox, naïve as ever, jumps over the lazy dog and then explains why it did so.\n'.repeat(
  40,
)

/** Pretty-printed conversations of one to six exchanges, with short questions and long answers. */
function writeShareGpt(path) {
  const random = seeded(1)
  const text = (most) => PROSE.slice(0, 20 + Math.floor(random() * most))
  const exchange = () => [
    { from: 'human', value: text(600) },
    { from: 'gpt', value: text(3000) },
  ]
  const file = openSync(path, 'w')
  let items = 0
  for (let bytes = 0; bytes < FILE_BYTES; items++) {
    const conversations = Array.from({ length: 1 + Math.floor(random() * 6) }, exchange).flat()
    bytes += writeSync(file, `${items ? ',' : '['}\n${JSON.stringify({ id: `c${items}`, conversations }, null, 2)}`)
  }
  writeSync(file, '\n]\n')
  closeSync(file)
  return items
}

function measure(path, options) {
  const code = `import { readDataset } from './src/datasets/dataset.ts'
    const start = performance.now()
    const { rows } = await readDataset(${JSON.stringify(path)}, ${JSON.stringify(options)})
    console.log(JSON.stringify({ rows: rows.length, seconds: (performance.now() - start) / 1000, megabytes: process.resourceUsage().maxRSS * 1024 / 1e6 }))`
  const args = ['--import', 'tsx', '--input-type=module', '-e', code]
  return JSON.parse(execFileSync(process.execPath, args, { cwd: join(import.meta.dirname, '..'), encoding: 'utf8' }))
}

machine()
const folder = mkdtempSync(join(tmpdir(), 'budget-datasets-'))
try {
  const path = join(folder, 'sharegpt.json')
  const items = writeShareGpt(path)
  const lines = [{ limit: 1000 }, { limit: 1000, seed: 1 }].map((options) => {
    const { rows, seconds, megabytes } = measure(path, options)
    const met = rows === options.limit && megabytes < TARGET_MB
    return [JSON.stringify(options), rows, seconds.toFixed(2), megabytes.toFixed(0), verdict(met)]
  })
  table(`ShareGPT: ${(statSync(path).size / 1e6).toFixed(0)} MB, ${items} conversations`, [
    ['options', 'rows', 'seconds', 'peak MB', `under ${TARGET_MB} MB`],
    ...lines,
  ])
} finally {
  rmSync(folder, { recursive: true, force: true })
}
