//! How a Pod comes by its workspace: one slot of the keeper's volume, or an empty directory for a copy.

use std::path::Path;

use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaimVolumeSource, PodSpec, Volume, VolumeMount};

use crate::slot::SESSION_DIR;
use crate::wire::copy::Errand;
use crate::wire::run::{RUN_DIR, SHIM, STATE_DIR};

pub const HOME: &str = "/coppice/home";
const SLOTS_VOLUME: &str = "coppice";
const HOME_VOLUME: &str = "coppice-home";
/// How long a copied Pod that is evicted has for sending its work back. It goes as soon as that is done.
const COPY_BACK_SECONDS: i64 = 300;

fn mount(from: String, to: String, read_only: bool) -> VolumeMount {
    VolumeMount {
        name: SLOTS_VOLUME.into(),
        sub_path: Some(from),
        mount_path: to,
        read_only: Some(read_only),
        ..Default::default()
    }
}

fn empty(name: &str) -> Volume {
    Volume { name: name.into(), empty_dir: Some(Default::default()), ..Default::default() }
}

fn attach(spec: &mut PodSpec, main: &mut Container, volume: Volume, mounts: impl IntoIterator<Item = VolumeMount>) {
    let home = VolumeMount { name: HOME_VOLUME.into(), mount_path: HOME.into(), ..Default::default() };
    main.volume_mounts.get_or_insert_default().extend(mounts.into_iter().chain([home]));
    spec.volumes.get_or_insert_default().extend([volume, empty(HOME_VOLUME)]);
}

/// `slot` is relative to the volume.
pub fn mount_slot(spec: &mut PodSpec, main: &mut Container, claim: &str, slot: &str, session_path: &str) {
    let own = [("workspace", false), ("coppice/git", false), (STATE_DIR, false), (RUN_DIR, true)];
    let own = own.map(|(dir, read_only)| mount(format!("{slot}/{dir}"), format!("/{dir}"), read_only));
    let shim_dir = Path::new(SHIM).parent().and_then(Path::to_str).unwrap_or_default();
    let shared = ["mirror", shim_dir].map(|dir| mount(dir.into(), format!("/coppice/{dir}"), true));
    let session = mount(format!("{slot}/{SESSION_DIR}"), session_path.into(), false);
    let claim = Some(PersistentVolumeClaimVolumeSource { claim_name: claim.into(), read_only: None });
    let volume = Volume { name: SLOTS_VOLUME.into(), persistent_volume_claim: claim, ..Default::default() };
    attach(spec, main, volume, own.into_iter().chain(shared).chain([session]));
}

/// An init container brings the shim. It also makes the directories, since git distrusts those that the kubelet owns.
pub fn make_room_for_copy(spec: &mut PodSpec, main: &mut Container, image: &str, session_path: &str) {
    let install = Container {
        name: "coppice-install".into(),
        image: Some(image.into()),
        args: Some(Errand::Install.arguments("/slot").into()),
        volume_mounts: Some(vec![VolumeMount {
            name: SLOTS_VOLUME.into(),
            mount_path: "/slot".into(),
            ..Default::default()
        }]),
        resources: main.resources.clone(),
        ..Default::default()
    };
    spec.init_containers.get_or_insert_default().insert(0, install);
    spec.termination_grace_period_seconds.get_or_insert(COPY_BACK_SECONDS);
    let own = ["workspace", "coppice", "baseline"].map(|dir| mount(dir.into(), format!("/{dir}"), false));
    attach(
        spec,
        main,
        empty(SLOTS_VOLUME),
        own.into_iter().chain([mount(SESSION_DIR.into(), session_path.into(), false)]),
    );
}
