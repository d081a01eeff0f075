"""Small robots, as their files."""

import fewtries as ft

ARM = """
<mujoco>
  <compiler angle="radian"/>
  <asset><mesh name="shell" file="missing.stl"/></asset>
  <default><joint damping="0.3" armature="0.03"/><geom type="capsule" size="0.03"/></default>
  <worldbody>
    <body name="base" pos="0 0 0.1">
      <joint name="a" axis="0 0 1" range="-2 2"/>
      <inertial pos="0.01 0 0.05" mass="1" diaginertia="0.004 0.004 0.002"/>
      <geom type="mesh" mesh="shell"/>
      <body name="upper" pos="0 0.02 0.1" euler="0.1 0 0.2">
        <joint name="b" axis="0 1 0" pos="0.01 0 0" range="-2 2" ref="0.1"/>
        <geom fromto="0 0 0 0.35 0 0" mass="1.2"/>
        <body name="fore" pos="0.35 0 0">
          <joint name="c" axis="0 1 0" range="-2.5 2.5"/>
          <geom fromto="0 0 0 0.3 0 0" mass="0.8"/>
          <site name="hand" pos="0.3 0 0" euler="0 0.4 0"/>
          {more}
        </body>
      </body>
    </body>
  </worldbody>
  {rest}
</mujoco>"""

MOTORS = """<actuator>
  <motor name="ta" joint="a" gear="2" ctrlrange="-5 5"/>
  <motor name="tb" joint="b" ctrlrange="-25 25"/>
  <motor name="tc" joint="c" ctrlrange="-10 10"/>
</actuator>"""

SERVOS = """<actuator>
  <position name="ta" joint="a" kp="300" kv="20" ctrlrange="-2 2" forcerange="-10 10"/>
  <position name="tb" joint="b" kp="300" kv="20" ctrlrange="-2 2" forcerange="-25 25"/>
  <position name="tc" joint="c" kp="300" kv="20" ctrlrange="-2.5 2.5" forcerange="-10 10"/>
</actuator>"""

URDF = """<robot name="two">
  <link name="base"/>
  <link name="upper">
    <inertial><origin xyz="0.15 0 0"/><mass value="1"/>
      <inertia ixx="0.001" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><mesh filename="package://gone/upper.stl"/></geometry></collision>
  </link>
  <link name="fore">
    <inertial><origin xyz="0.1 0 0"/><mass value="0.5"/>
      <inertia ixx="0.001" iyy="0.004" izz="0.004" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <link name="tool"/>
  <joint name="shoulder" type="revolute"><parent link="base"/><child link="upper"/>
    <axis xyz="0 1 0"/><limit lower="-2" upper="2" effort="15" velocity="4"/></joint>
  <joint name="elbow" type="revolute"><parent link="upper"/><child link="fore"/>
    <origin xyz="0.3 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.5" upper="2.5" effort="6" velocity="4"/></joint>
  <joint name="flange" type="fixed"><parent link="fore"/><child link="tool"/>
    <origin xyz="0.25 0 0"/></joint>
</robot>"""

DRONE = """
<mujoco>
  <worldbody><body name="drone" pos="0 0 1"><freejoint name="base"/>
    <inertial pos="0.003 0 0.01" mass="0.8" diaginertia="0.005 0.006 0.009"/>
    <site name="1" pos="0.12 0 0"/><site name="2" pos="0 0.12 0"/>
    <site name="3" pos="-0.12 0 0"/><site name="4" pos="0 -0.12 0"/>
  </body></worldbody>
  <actuator>
    <motor name="m1" site="1" gear="0 0 1 0 0 0.02"/>
    <motor name="m2" site="2" gear="0 0 1 0 0 -0.02"/>
    <motor name="m3" site="3" gear="0 0 1 0 0 0.02"/>
    <motor name="m4" site="4" gear="0 0 1 0 0 -0.02"/>
  </actuator>
</mujoco>"""

RATES = {name: f"d{name}" for name in "abc"}


def written(folder, text, name="robot.xml"):
    (path := folder / name).write_text(text)
    return path


def reaching(folder, actuators=MOTORS, more="", cost=None, text=None):
    """The arm brings its hand to a place 0.3 m away."""
    bounds = [5, 25, 10] if actuators is MOTORS else [2, 2, 2.5]
    return ft.Problem(
        ft.Space([*RATES, *RATES.values()], rates=RATES, low={"b": -2}, high={"b": 2}),
        ft.Space(["ta", "tb", "tc"], low=[-bound for bound in bounds], high=bounds),
        dt=0.025,
        duration=2,
        cost=cost or ft.costs.Saturating({"hand.x": 0.35, "hand.y": 0.35, "hand.z": 0.3}, 0.05),
        start=ft.Start([0, -0.6, 1.2, 0, 0, 0], dict.fromkeys(RATES, 0.01)),
        robot=written(folder, text or ARM.format(more=more, rest=actuators)),
    )


def flying(folder):
    names = [*"xyz", "qw", "qx", "qy", "qz", "vx", "vy", "vz", "wx", "wy", "wz"]
    state = ft.Space(names, rates={a: f"v{a}" for a in "xyz"}, quaternions=[names[3:7]])
    action, cost = (
        ft.Space(["m1", "m2", "m3", "m4"], low=0, high=4),
        ft.costs.Saturating({"x": 0.3, "y": 0, "z": 1.3, "qz": 0}, 0.3),
    )
    return ft.Problem(
        state,
        action,
        0.04,
        2.4,
        cost,
        ft.Start([0, 0, 1, 1, *[0] * 9], 0.003),
        robot=written(folder, DRONE),
    )
