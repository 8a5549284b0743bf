import { test } from 'vitest'
import { project, run } from '../support/process.ts'
import { checkUndiciApp } from '../support/undici-app.ts'

test("undici's own fetch over HTTP/2 is measured, and sends nothing in a replay or with a fake", async () => {
  const cwd = project({})
  await checkUndiciApp(cwd, (program) => run(process.execPath, [program], { cwd }))
})
