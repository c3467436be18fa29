/** The variables, secrets and bindings that Wireshift reads. */
export interface Env {
  ORIGIN_URL?: string;
  ADMIN_TOKEN?: string;
  WARM_STORE?: DurableObjectNamespace;
  /** A region near the origin, such as "weur". Otherwise each object is made near its first caller. */
  WARM_STORE_LOCATION?: DurableObjectLocationHint;
  PURGE_ZONE_ID?: string;
  PURGE_API_TOKEN?: string;
  WIRESHIFT_BYPASS?: string | boolean;
  METRICS?: AnalyticsEngineDataset;
}

/** Whether `WIRESHIFT_BYPASS` turns every cache off. */
export const isBypassed = ({ WIRESHIFT_BYPASS }: Env): boolean =>
  !!WIRESHIFT_BYPASS && !/^\s*(0|false|)\s*$/i.test(String(WIRESHIFT_BYPASS));
