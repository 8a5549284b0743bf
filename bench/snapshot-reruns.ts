// Counts the false alarms of the call snapshot: each app of test/data/pull-requests is judged again with no change.
// Run it beside other load. Usage: npm run bench:snapshot-reruns -- [reruns of each app] [pattern of names]

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fakeDaemon, observe } from '../dist/index.mjs'
import { matchers } from '../dist/matchers.mjs'
import { cases } from '../test/data/pull-requests/cases.mjs'

const reruns = Number(process.argv[2] ?? 100)
const chosen = cases.filter(({ name }) => new RegExp(process.argv[3] ?? '').test(name))
const folder = mkdtempSync(join(tmpdir(), 'snapshot-reruns-'))
let [judged, alarms] = [0, 0]

for (const [i, { name, daemon: settings, options, before, after }] of chosen.entries()) {
  const daemon = await fakeDaemon(settings)
  for (const [side, app] of Object.entries({ before, after })) {
    const stored = { file: join(folder, `${i}.json`), name: side }
    const judge = async () => matchers.toMatchCallSnapshot.call({}, await observe(app(daemon.url), options), stored)
    await judge()
    for (let rerun = 0; rerun < reruns; rerun++, judged++) {
      const { pass, message } = await judge()
      if (!pass) console.log(`False alarm ${++alarms}: ${name} (${side})\n${message()}\n`)
    }
  }
  await daemon.close()
}

rmSync(folder, { recursive: true })
console.log(`${alarms} false alarms in ${judged} reruns of ${2 * chosen.length} unchanged apps`)
process.exitCode = alarms > 0 ? 1 : 0
