import { env } from './env.ts'
import { asList, isObject } from './json.ts'
import { onDemand } from './on-demand.ts'

/** Jenkins sets the second wherever it runs a job, and many small services the first. */
const GENERAL_SIGNS = ['CONTINUOUS_INTEGRATION', 'JENKINS_URL']

/** A sign in ci-info's list: a variable that is set, one that has or includes a value, or any of several. */
function isPresent(sign: unknown): boolean {
  if (!isObject(sign)) return env(String(sign)) !== undefined
  if (sign.any) return asList(sign.any).some(isPresent)
  if (sign.includes) return env(String(sign.env))?.includes(String(sign.includes)) ?? false
  return Object.entries(sign).every(([name, value]) => env(name) === value)
}

/** `CI` decides where it is set. ci-info's own answer is fixed when it is loaded, so only its list is used. */
export function isCi(): boolean {
  const said = env('CI')?.toLowerCase()
  if (said) return said !== 'false' && said !== '0'
  return (
    GENERAL_SIGNS.some(isPresent) ||
    onDemand('ci-info/vendors.json').some((vendor) => [vendor.env].flat().every(isPresent))
  )
}
